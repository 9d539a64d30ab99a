//! The web page: one file that holds its styles, its scripts and a story as JSON, and fetches nothing.
//!
//! Users' text reaches the page only inside that JSON, where `<` is escaped, and the scripts put it only in text
//! nodes. `model.js` describes the JSON from the reading side.

mod data;

use super::story::Story;
use crate::output::printable;

const SCRIPTS: [&str; 6] = [
    include_str!("dom.js"),
    include_str!("model.js"),
    include_str!("lanes.js"),
    include_str!("code.js"),
    include_str!("charts.js"),
    include_str!("main.js"),
];

pub fn render(story: &Story<'_>) -> String {
    // The story goes in last, so that nothing in it is taken for a place to fill.
    include_str!("page.html")
        .replacen("/* STYLES */", concat!(include_str!("page.css"), include_str!("lanes.css")), 1)
        .replacen("/* SCRIPTS */", &SCRIPTS.concat(), 1)
        .replacen("\"STORY\"", &data::story(story).to_string().replace('<', "\\u003c"), 1)
}

/// `text` as the content of an HTML or XML element.
pub fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
