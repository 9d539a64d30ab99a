//! The text form: round trips, and errors that point at the mistake.

use lanesim_ir::text::parse;

const TOUR: &str = include_str!("tour.lane");

fn reprint(source: &str) -> String {
    parse("test.lane", source)
        .unwrap_or_else(|error| panic!("{}", error.render("test.lane", source)))
        .to_string()
}

#[test]
fn every_kind_of_syntax_prints_as_it_was_written() {
    assert_eq!(reprint(TOUR), TOUR);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let saved = format!("\u{feff}{}", TOUR.trim_end().replace('\n', " // note\r\n").replace("  ", "\t"));
    assert_eq!(reprint(&saved), TOUR);
}

#[test]
fn no_prefix_or_deletion_panics() {
    let mut accepted = 0;
    for (at, c) in TOUR.char_indices() {
        for source in [TOUR[..at].to_owned(), format!("{}{}", &TOUR[..at], &TOUR[at + c.len_utf8()..])] {
            match parse("test.lane", &source) {
                Ok(program) => {
                    assert_eq!(reprint(&program.to_string()), program.to_string());
                    accepted += 1;
                }
                Err(error) => assert!(error.render("test.lane", &source).contains(&error.message)),
            }
        }
    }
    assert!(accepted > 100);
}

#[test]
fn errors_point_at_the_mistake() {
    let in_main =
        |body: &str| format!("buffer @b {{ count: u32, v: u32[4] }}\ncompute(8) fn main() {{\n  {body}\n}}");
    let sources = [
        in_main("%x = builtin lane\n  %y = read_first_invocaton %x"),
        in_main("%x = builtin lane\n  %y = add %x, 0.5"),
        in_main("%x = builtin lane\n  %f = convert %x : f32\n  %y = add %x, %f"),
        in_main("if true {\n    %x = builtin lane\n  }\n  %y = not %x"),
        in_main("%x = if true {\n    yield 1\n  }"),
        in_main("%x = load @b.cuont"),
        in_main("%x = load @b.v[4]"),
        in_main("%x = reduce add, 1, clutser: 2"),
        in_main("%x = ddx 1.0"),
        in_main("break"),
        in_main("call main()"),
        in_main(&"block {".repeat(100_000)),
        "compute(2000) fn main() {}".to_owned(),
        "input @x : f32x4 location 0 component 1\nfragment fn main() {}".to_owned(),
        String::new(),
    ];
    let errors = sources.map(|source| parse("test.lane", &source).unwrap_err().render("test.lane", &source));
    insta::assert_snapshot!(errors.join("\n\n"));
}
