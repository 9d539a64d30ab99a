//! docs/operations.md is the operation table, printed. `BLESS=1 cargo test` writes it afresh.

use lanesim_ir::{Builtin, Op};

#[test]
fn the_manual_lists_every_operation() {
    let mut page = String::from(
        "# Operations\n\nEvery operation of the [IR](ir.md), printed from the operation table. An operand in brackets is \
         optional, and is\nwritten with its name: `lod: 0.0`.\n\n| Operation | Operands | Meaning |\n| --- | --- | --- |\n",
    );
    for info in Op::all().map(Op::info) {
        let operands = info
            .params
            .iter()
            .map(|param| if param.optional { format!("[{}]", param.role) } else { param.role.to_string() });
        page += &format!(
            "| `{}` | {} | {} |\n",
            info.name,
            operands.collect::<Vec<_>>().join(", "),
            info.doc.trim()
        );
    }
    page += "\n## Built-ins\n\n| Name | Type |\n| --- | --- |\n";
    page.extend(Builtin::ALL.iter().map(|builtin| format!("| `{builtin}` | {} |\n", builtin.ty())));

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/operations.md");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/operations.md is stale; run the tests with BLESS=1"
    );
}
