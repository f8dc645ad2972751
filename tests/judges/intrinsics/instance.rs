//! The calls to try of one intrinsic: its types, its constants, and where its other operands come
//! from.

use super::families::{self, ONLY_DIVERGENT, OPERANDS, TYPES};
use super::table::{Intrinsic, Slot, Type};
use rgcn_tests::random::Random;

/// Up to this many combinations of constants are all tried.
const MOST_COMBINATIONS: usize = 8;

#[derive(Clone, Debug)]
pub enum Source {
    Constant(&'static str),
    /// Any value, with the type's edge cases among them.
    Any,
    /// An integer in this range.
    Within(std::ops::Range<u64>),
    /// The offset of the lane's own memory.
    Cell,
    /// A pointer to that memory, or a descriptor of it.
    Memory,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub ty: Type,
    pub source: Source,
    pub is_uniform: bool,
}

#[derive(Clone, Debug)]
pub struct Instance {
    /// Without `llvm.` and the suffixes.
    pub name: String,
    pub overloads: Vec<Type>,
    pub results: Vec<Type>,
    pub operands: Vec<Operand>,
    pub is_divergent: bool,
}

impl Instance {
    pub fn callee(&self) -> String {
        let suffixes = self.overloads.iter().map(|ty| format!(".{}", ty.suffix()));
        format!("llvm.{}{}", self.name, String::from_iter(suffixes))
    }

    /// Such as `llvm.ctlz.i32(_, 0) divergent`.
    pub fn label(&self) -> String {
        let operands = self.operands.iter().map(|operand| match operand.source {
            Source::Constant(constant) => constant,
            _ => "_",
        });
        let operands = Vec::from_iter(operands).join(", ");
        let how = ["uniform", "divergent"][usize::from(self.is_divergent)];
        format!("{}({operands}) {how}", self.callee())
    }
}

/// The instances for each list of types. The first of each is the plainest.
pub fn instances(intrinsic: &Intrinsic) -> Vec<Vec<Instance>> {
    let (name, classes) = (&intrinsic.name, intrinsic.overloads());
    let lists: Vec<Vec<Type>> = match classes.first() {
        None => vec![Vec::new()],
        Some(class) => families::rows(TYPES, name)
            .next()
            .unwrap_or_else(|| families::usual_types(name, class))
            .split(' ')
            .map(|list| list.split(',').map(Type::named).collect())
            .collect(),
    };
    let of_types = |(index, overloads): (usize, &Vec<Type>)| {
        assert_eq!(overloads.len(), classes.len(), "the types of `{name}`");
        with_types(intrinsic, overloads, index)
    };
    lists.iter().enumerate().map(of_types).collect()
}

/// The first two lists of types get every choice of constants, and the others a different one each.
fn with_types(intrinsic: &Intrinsic, overloads: &[Type], index: usize) -> Vec<Instance> {
    let choices: Vec<Vec<Operand>> = (0..intrinsic.params.len())
        .map(|place| choices(intrinsic, overloads, place))
        .collect();
    let mut combinations = combinations(&choices);
    if index >= 2 {
        combinations = vec![combinations.swap_remove(index % combinations.len())];
    }
    let results = intrinsic.results.iter().map(|slot| slot.resolve(overloads));
    let results: Vec<Type> = results.collect();
    let mut instances = Vec::new();
    for operands in combinations {
        let can_diverge = operands.iter().any(|operand| !operand.is_uniform);
        let can_agree = !families::matches(ONLY_DIVERGENT, &intrinsic.name);
        for is_divergent in can_agree
            .then_some(false)
            .into_iter()
            .chain(can_diverge.then_some(true))
        {
            let mut operands = operands.clone();
            for operand in &mut operands {
                operand.is_uniform |= !is_divergent;
            }
            instances.push(Instance {
                name: intrinsic.name.clone(),
                overloads: overloads.to_vec(),
                results: results.clone(),
                operands,
                is_divergent,
            });
        }
    }
    instances
}

/// Every combination if there are few, and otherwise enough for each choice to occur.
fn combinations(choices: &[Vec<Operand>]) -> Vec<Vec<Operand>> {
    let all: usize = choices.iter().map(Vec::len).product();
    let longest = choices.iter().map(Vec::len).max().unwrap_or(1);
    let mut random = Random::new(1);
    let combination = |number: usize| {
        let mut rest = number;
        let choose = |choices: &Vec<Operand>| {
            let place = match all <= MOST_COMBINATIONS {
                true => rest % choices.len(),
                false if number < choices.len() => number,
                false => random.below(choices.len() as u64) as usize,
            };
            rest /= choices.len();
            choices[place].clone()
        };
        choices.iter().map(choose).collect()
    };
    let count = all.min(longest.max(MOST_COMBINATIONS));
    (0..count).map(combination).collect()
}

/// What the operand at `place` may be.
fn choices(intrinsic: &Intrinsic, overloads: &[Type], place: usize) -> Vec<Operand> {
    let slot = &intrinsic.params[place];
    let ty = slot.resolve(overloads);
    let is_constant = intrinsic.immediates.contains(&place) || ty.lane == "metadata";
    let from_end = place as isize - intrinsic.params.len() as isize;
    let names_it = |key: &str| match key.parse::<isize>() {
        Ok(position) => position == place as isize || position == from_end,
        Err(_) => is_constant && ty.lane != "i1",
    };
    let stated = families::rows(OPERANDS, &intrinsic.name)
        .flat_map(|row| row.split(' ').filter_map(|entry| entry.split_once(':')))
        .find_map(|(key, value)| names_it(key).then_some(value));
    let rule = stated.unwrap_or(match ty.lane.as_str() {
        _ if !is_constant => "",
        "i1" => "0|1",
        "metadata" => "!{}",
        _ => "0",
    });

    let is_descriptor = intrinsic.name.contains("buffer")
        && matches!(slot, Slot::Fixed(ty) if matches!(&*ty.suffix(), "v4i32" | "p8"));
    let (is_uniform, rule) = (rule.starts_with('='), rule.trim_start_matches('='));
    let bound = |bound: &str| match bound {
        "bits" => ty.int_bits().unwrap_or(1) as u64,
        "lanes" => overloads.iter().find_map(|ty| ty.lanes).unwrap_or(0) as u64 + 1,
        number => number.parse().expect("a bound"),
    };
    let source = |rule: &'static str| match rule.split_at(rule.len().min(1)) {
        ("", _) if is_descriptor || ty.space().is_some() => Source::Memory,
        ("", _) => Source::Any,
        ("<", limit) => Source::Within(0..bound(limit)),
        ("+", limit) => Source::Within(1..bound(limit) + 1),
        _ if rule == "cell" => Source::Cell,
        _ => Source::Constant(rule),
    };
    let operand = |source: Source| Operand {
        ty: ty.clone(),
        is_uniform: is_uniform || matches!(source, Source::Constant(_)),
        source,
    };
    rule.split('|').map(source).map(operand).collect()
}
