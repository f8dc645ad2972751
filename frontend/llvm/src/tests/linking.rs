//! Names between inputs and libraries, and what rgcn defines itself.

use super::*;

fn linked(inputs: &[&str], libraries: &[&str]) -> Result<Module, Error> {
    let inputs: Vec<_> = inputs.iter().map(|input| input.as_bytes()).collect();
    read_with(
        &inputs,
        &libraries
            .iter()
            .map(|library| Library::new(library.as_bytes()))
            .collect::<Vec<_>>(),
        &options(),
    )
}

fn stores_call(callee: &str) -> String {
    kernel(&format!(
        "%v = call i64 @{callee}\nstore i64 %v, ptr addrspace(1) %p"
    ))
}

fn returns(linkage: &str, value: u64) -> String {
    format!("define {linkage} i64 @f() {{ ret i64 {value} }}\n")
}

#[test]
fn the_strongest_definition_wins_and_inputs_come_before_libraries() {
    let result =
        |inputs: &[&str], libraries: &[&str]| run(&linked(inputs, libraries).unwrap(), &[0])[0];
    let (caller, weak, strong, library) = (
        stores_call("f()"),
        returns("weak", 1),
        returns("", 2),
        returns("", 3),
    );
    assert_eq!(
        result(&[&caller], &[&returns("internal", 4), &library, &strong]),
        3
    );
    assert_eq!(result(&[&caller, &weak], &[&library]), 1);
    assert_eq!(result(&[&(weak + &caller), &strong], &[&library]), 2);
    assert_eq!(
        result(&[&(returns("internal", 4) + &caller), &strong], &[]),
        4
    );
    assert!(
        linked(&[&caller, &strong, &strong], &[])
            .unwrap_err()
            .message
            .contains("also defined")
    );
}

#[test]
fn only_what_is_reached_is_read_and_an_error_lies_in_its_own_file() {
    let (caller, library) = (
        stores_call("f()"),
        returns("", 3) + "define i64 @g() { nonsense }",
    );
    assert_eq!(linked(&[&caller], &[&library]).unwrap().functions.len(), 2);
    let caller = stores_call("g()");
    let offset = linked(&[&caller], &[&library])
        .unwrap_err()
        .position
        .offset()
        .unwrap();
    assert!(library[offset - caller.len() - 1..].starts_with("nonsense"));
}

#[test]
fn control_constants_decide_branches_before_the_other_side_is_lowered() {
    let library = "@__oclc_ISA_version = external addrspace(4) constant i32\n\
        @__oclc_wavefrontsize64 = external addrspace(4) constant i8\n\
        define i64 @f() { %isa = load i32, ptr addrspace(4) @__oclc_ISA_version\n\
        %wide = load i8, ptr addrspace(4) @__oclc_wavefrontsize64\n%is = trunc i8 %wide to i1\nbr i1 %is, label %old, label %new\n\
        new: call void @llvm.amdgcn.from.the.future()\nunreachable\nold: %v = zext i32 %isa to i64\nret i64 %v }";
    assert_eq!(
        run(&linked(&[&stores_call("f()")], &[library]).unwrap(), &[0]),
        [9010]
    );
}

#[test]
fn work_item_functions_win_over_a_library_and_know_partial_groups() {
    let names = [
        "13get_global_id",
        "14get_local_size",
        "15get_global_size",
        "14get_num_groups",
    ];
    let library: String = names
        .iter()
        .map(|name| format!("define i64 @_Z{name}j(i32) {{ ret i64 99 }}\n"))
        .collect();
    let mut body = "%id = call i64 @_Z20get_global_linear_idv()\n%a = getelementptr [5 x i64], ptr addrspace(1) %p, i64 %id\n\
        %given = load i32, ptr addrspace(1) %a\n"
        .to_owned();
    for (index, name) in names.iter().enumerate() {
        body += &format!(
            "%v{index} = call i64 @_Z{name}j(i32 %given)\n%q{index} = getelementptr i64, ptr addrspace(1) %a, i64 {}\n\
             store i64 %v{index}, ptr addrspace(1) %q{index}\n",
            index + 1
        );
    }
    let module = linked(&[&kernel(&body)], &[&library]).unwrap();
    let axes = [0, 3, 0].map(|axis| [axis, 0, 0, 0, 0]);
    let words = run_grid(&module, axes.as_flattened(), |launch| {
        (launch.grid, launch.group_size, launch.global_offset) =
            ([3, 1, 1], [2, 1, 1], [100, 0, 0]);
    });
    assert_eq!(
        words,
        [[0, 100, 2, 3, 2], [3, 0, 1, 1, 1], [0, 102, 1, 3, 2]].as_flattened()
    );
}
