//! A scenario's `shows` can fail.

use lanesim_check::Error;
use lanesim_check::scenario::{Scenario, replay};

fn failures(shows: &str) -> Result<Vec<String>, Error> {
    let program = "output @a : f32 location 0\noutput @b : f32 location 1\n\
        vertex fn main() {\nstore_output @b, 2.0\nstore_output @a, 1.0\n}";
    let text =
        format!("(version: 1, program: {program:?}, passes: [\"output-stores\"], trials: 2, shows: {shows})");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Ok(replay(&Scenario::load(file.path())?, false)?.failures)
}

#[test]
fn fragments_must_be_in_the_lowered_listing_in_order() {
    assert_eq!(failures(r#"["@a, 1.0", "@b, 2.0"]"#).unwrap(), [""; 0]);
    for (shows, complaint) in [
        (r#"["@b, 2.0", "@a, 1.0"]"#, "does not show `@a, 1.0` after `@b, 2.0`"),
        (r#"["@a, 1.0", "@a, 1.0"]"#, "does not show `@a, 1.0` after `@a, 1.0`"),
        (r#"["sample"]"#, "does not show `sample`:"),
    ] {
        assert!(failures(shows).unwrap().concat().contains(complaint), "{shows}");
    }
}

#[test]
fn a_blank_fragment_is_refused() {
    assert!(failures(r#"[" "]"#).unwrap_err().to_string().contains("blank entry"));
}
