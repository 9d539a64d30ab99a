//! One still picture of a loop: its code, and beside that a row of lanes for each turn.

use std::fmt::Write;

use lanesim::Error;

use super::narrate::{self, Narrator, counted};
use super::page::escape;
use super::pictures::{Picture, hex};
use super::story::Story;
use super::trace::{Turn, has, members};

const MOST_TURNS: usize = 16;
const MOST_LINES: usize = 24;
const MOST_CHARACTERS: usize = 58;
/// Sizes in pixels: the margin, the code's width, that of the rows' labels, a lane's square, and a row's height.
const MARGIN: u32 = 24;
const CODE: u32 = 450;
const LABELS: u32 = 76;
const SQUARE: u32 = 36;
const PITCH: u32 = 46;

/// Draws the first loop of a story's first case.
pub fn render(story: &Story<'_>) -> Result<String, Error> {
    let case = &story.cases[0];
    let narrator = Narrator { code: story.code(), trace: case.trace() };
    let (code, trace) = (narrator.code, narrator.trace);
    let first = trace
        .turns
        .first()
        .ok_or_else(|| Error::Input("--svg draws a loop, and none runs here".to_owned()))?;
    let turns: Vec<&Turn> = trace.turns.iter().filter(|turn| turn.entry == first.entry).collect();
    let (rows, wanted) = (turns.len().min(MOST_TURNS) as u32, case.traces[0].wanted(case.focus.size));
    let (left, top) = (2 * MARGIN + CODE + LABELS, 104);
    let x = |lane: u32| left + lane * PITCH;
    let (width, height) =
        (x(case.focus.size.max(8)) + MARGIN - (PITCH - SQUARE), top + (rows.max(4) + 1) * PITCH + 60);

    let mut svg = Canvas(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" role=\"img\">\n\
         <title>{}</title>\n<style>\n{}</style>\n",
        escape(&story.subject.title),
        include_str!("svg.css"),
    ));
    svg.rectangle("paper", [0, 0, width, height], 14);
    svg.text("title", [MARGIN, 42], &story.subject.title);
    svg.text("quiet", [MARGIN, 64], &narrator.cost());
    svg.rectangle("panel", [MARGIN, top - 20, CODE, height - top + 20 - MARGIN], 10);
    let [start, end] = code.lines[trace.steps[first.steps[0]].inst].unwrap_or_default();
    let lines = &code.listing.lines()[start..=end];
    let room = ((height - top - MARGIN - 16) / 24) as usize;
    for (line, row) in lines.iter().take(room.min(MOST_LINES)).zip(0..) {
        let indent = 2 * (line.depth - lines[0].depth);
        let mut text: String = line.text.chars().take(MOST_CHARACTERS.saturating_sub(indent)).collect();
        text += if text.len() < line.text.len() { "…" } else { "" };
        svg.text("code", [MARGIN + 16 + 7 * indent as u32, top + 24 + 24 * row], &text);
    }

    let element = |lane: u32| wanted.as_ref().and_then(|(global, all)| Some((*global, all[lane as usize]?)));
    let square = |svg: &mut Canvas, lane: u32, y: u32| {
        let original = story.codes[0].program;
        match element(lane)
            .and_then(|(global, at)| Picture::new(&original[global], at, &story.subject.inputs))
        {
            Some(picture) => svg.picture(&picture, [x(lane), y]),
            None => svg.rectangle("served", [x(lane), y, SQUARE, SQUARE], 4),
        }
        if let Some((_, at)) = element(lane) {
            svg.rectangle("badge", [x(lane) + 9, y + 9, 18, 18], 9);
            svg.text("index middle", [x(lane) + SQUARE / 2, y + 22], &at.to_string());
        }
    };
    svg.text("quiet end", [left - 14, top - 10], "lane");
    svg.text("label end", [left - 14, top + 23], "asks for");
    for lane in members(case.present) {
        svg.text("quiet middle", [x(lane) + SQUARE / 2, top - 10], &lane.to_string());
        square(&mut svg, lane, top);
    }
    for (turn, row) in turns.iter().zip(1..=rows) {
        let (y, waterfall) = (top + row * PITCH + 12, narrator.waterfall(turn));
        let served = waterfall.map_or(turn.left, |(_, matched)| matched);
        svg.text("label end", [left - 14, y + 23], &format!("turn {}", turn.number));
        for lane in members(case.present) {
            match (has(served, lane), has(turn.lanes, lane)) {
                (true, _) => square(&mut svg, lane, y),
                (_, true) => svg.rectangle("waiting", [x(lane) + 1, y + 1, SQUARE - 2, SQUARE - 2], 4),
                _ => svg.tick([x(lane) + SQUARE / 2, y + SQUARE / 2]),
            }
        }
        waterfall
            .inspect(|&(read, _)| svg.rectangle("read", [x(read) - 3, y - 3, SQUARE + 6, SQUARE + 6], 5));
    }
    let y = height - MARGIN - 14;
    svg.rectangle("read", [left, y, 14, 14], 3);
    svg.text("quiet", [left + 22, y + 12], "first lane");
    svg.rectangle("waiting", [left + 116, y, 14, 14], 3);
    svg.text("quiet", [left + 138, y + 12], "waiting");
    svg.tick([left + 225, y + 7]);
    svg.text("quiet", [left + 240, y + 12], "has left the loop");
    let more = turns.last().map_or(0, |turn| turn.number).saturating_sub(rows.into());
    let verdict =
        narrate::outcome(story, case).filter(|_| case.has_failed()).map(|(word, _)| word.to_owned());
    let remarks: Vec<String> =
        (more > 0).then(|| counted(more, "more turn")).into_iter().chain(verdict).collect();
    if !remarks.is_empty() {
        svg.text("label end", [width - MARGIN, 42], &remarks.join(", "));
    }
    Ok(svg.0 + "</svg>\n")
}

/// SVG text. Writing to a `String` cannot fail.
struct Canvas(String);

impl Canvas {
    fn text(&mut self, class: &str, [x, y]: [u32; 2], text: &str) {
        _ = writeln!(self.0, r#"<text class="{class}" x="{x}" y="{y}">{}</text>"#, escape(text));
    }

    fn rectangle(&mut self, class: &str, [x, y, width, height]: [u32; 4], radius: u32) {
        _ = writeln!(
            self.0,
            r#"<rect class="{class}" x="{x}" y="{y}" width="{width}" height="{height}" rx="{radius}"/>"#
        );
    }

    fn tick(&mut self, [x, y]: [u32; 2]) {
        _ = writeln!(self.0, r#"<path class="tick" d="M{} {y}l4 4 7-8"/>"#, x - 5);
    }

    /// A path for each colour, made of the runs of texels that have it.
    fn picture(&mut self, picture: &Picture, [x, y]: [u32; 2]) {
        let mut paths = std::collections::BTreeMap::<_, String>::new();
        let rows = picture.texels.chunks(picture.width as usize);
        let size = format!("{} {}", picture.width, rows.len());
        for (row, texels) in rows.enumerate() {
            let mut column = 0;
            for run in texels.chunk_by(|a, b| a == b) {
                _ = write!(paths.entry(run[0]).or_default(), "M{column} {row}h{0}v1h-{0}z", run.len());
                column += run.len();
            }
        }
        let place = format!(r#"x="{x}" y="{y}" width="{SQUARE}" height="{SQUARE}" viewBox="0 0 {size}""#);
        _ = write!(self.0, r#"<svg {place} preserveAspectRatio="none" shape-rendering="crispEdges">"#);
        paths.iter().for_each(|(&colour, path)| {
            _ = write!(self.0, r##"<path fill="#{}" d="{path}"/>"##, hex(colour))
        });
        self.0 += "</svg>\n";
    }
}
