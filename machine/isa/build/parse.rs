//! Reads the table's text.

pub const FAMILIES: [&str; 12] = [
    "7", "8", "9", "906", "908", "90a", "942", "950", "10", "11", "115", "12",
];

/// In the order of `Format`.
pub const FORMATS: [&str; 14] = [
    "Sop1", "Sop2", "Sopk", "Sopc", "Sopp", "Smem", "Valu", "Vop3p", "Ds", "Flat", "Global",
    "Scratch", "Mubuf", "Image",
];

pub struct Row {
    pub name: String,
    pub format: &'static str,
    pub defs: Vec<String>,
    pub srcs: Vec<String>,
    pub numbers: [Option<u16>; FAMILIES.len()],
    /// Each with the set of families that it holds for.
    pub properties: Vec<(String, u16)>,
    /// Each with the set of families that print it.
    pub aliases: Vec<(u16, String)>,
    pub needs: Option<String>,
}

impl Row {
    pub fn families_with(&self, property: &str) -> u16 {
        self.properties
            .iter()
            .find(|(name, _)| name == property)
            .map_or(0, |&(_, families)| families)
    }
}

pub fn table(text: &str) -> Result<Vec<Row>, String> {
    let mut rows = Vec::new();
    let mut format = None;
    for (index, line) in text.lines().enumerate() {
        if let Some(name) = line.strip_prefix("format ") {
            format = FORMATS.into_iter().find(|&format| format == name);
        } else if !line.is_empty() && !line.starts_with('#') {
            let parsed = format.and_then(|format| family_of_rows(line, format));
            rows.extend(parsed.ok_or_else(|| format!("{}: malformed row", index + 1))?);
        }
    }
    Ok(rows)
}

fn family_of_rows(line: &str, format: &'static str) -> Option<Vec<Row>> {
    let mut columns = line.split('|').map(str::trim);
    let (names, operands, numbers) = (
        columns.next()?,
        columns.next()?,
        opcode_numbers(columns.next()?)?,
    );
    let properties = columns.next().unwrap_or("");
    let (defs, srcs) = operands.split_once('<')?;
    let words = |text: &str| text.split_whitespace().map(String::from).collect();
    let mut rows = Vec::new();
    for (position, name) in expand(names).into_iter().enumerate() {
        let mut row = Row {
            name,
            format,
            defs: words(defs),
            srcs: words(srcs),
            numbers: numbers.map(|number| number.map(|first| first + position as u16)),
            properties: Vec::new(),
            aliases: Vec::new(),
            needs: None,
        };
        for word in properties.split_whitespace() {
            let (key, alias) = word.split_once('=').unwrap_or((word, ""));
            match key.split_once(':').unwrap_or((key, "-")) {
                ("needs", feature) => row.needs = Some(feature.into()),
                ("also", _) => row.aliases.push((0, expand(alias).get(position)?.clone())),
                ("as", range) => row
                    .aliases
                    .push((families(range)?, expand(alias).get(position)?.clone())),
                (property, range) => row.properties.push((property.into(), families(range)?)),
            }
        }
        row.aliases
            .extend(run_together(&row.name).map(|name| (0, name)));
        rows.push(row);
    }
    Some(rows)
}

/// `v_mfma_f32_32x32x4bf16` for `v_mfma_f32_32x32x4_2b_bf16`.
fn run_together(name: &str) -> Option<String> {
    let words: Vec<&str> = name.split('_').collect();
    let shape = words
        .iter()
        .position(|word| word.matches('x').count() == 2)?;
    let types = words[shape + 1..]
        .iter()
        .filter(|word| !word.ends_with('b'));
    (words[1].contains("mfma")).then(|| types.fold(words[..=shape].join("_"), |name, ty| name + ty))
}

fn expand(pattern: &str) -> Vec<String> {
    match pattern.split(['{', '}']).collect::<Vec<_>>()[..] {
        [before, choices, after] => choices
            .split(',')
            .map(|choice| [before, choice, after].concat())
            .collect(),
        _ => vec![pattern.into()],
    }
}

fn family(name: &str) -> Option<usize> {
    FAMILIES.iter().position(|&family| family == name)
}

fn families(range: &str) -> Option<u16> {
    let (first, last) = range.split_once('-')?;
    let first = if first.is_empty() { 0 } else { family(first)? };
    let last = if last.is_empty() {
        FAMILIES.len() - 1
    } else {
        family(last)?
    };
    Some((first..=last).map(|family| 1 << family).sum())
}

fn opcode_numbers(text: &str) -> Option<[Option<u16>; FAMILIES.len()]> {
    let mut numbers = [None; FAMILIES.len()];
    for word in text.split_whitespace() {
        let (from, number) = word.split_once(':')?;
        let number = if number == "-" {
            None
        } else {
            Some(u16::from_str_radix(number, 16).ok()?)
        };
        numbers[family(from)?..].fill(number);
    }
    Some(numbers)
}
