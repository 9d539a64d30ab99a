//! The values and counters that a scenario expects: comparing them, and writing in the ones that were found.

use std::collections::BTreeMap;

use lanesim_ir::{Number, unknown_word};
use lanesim_sim::{Class, Counters, Destination};
use ron::value::RawValue;
use serde::Deserialize;

use super::Scenario;
use crate::inputs::{Interface, Spot, each_scalar, split_key};
use crate::load::{parse_ron, read_stored_text};
use crate::observed::{Observed, allows};
use crate::{Error, write_file};

/// What a scenario writes for a value that is not there.
const POISON: &str = "poison";

/// The scalars that a key names, in order: for an output, lane after lane.
fn spots(interface: &Interface, observed: Observed<'_>, key: &str) -> Result<Vec<Spot>, String> {
    let (name, item) = split_key(key);
    let is_named = |part: &str| item.is_none_or(|item| part.starts_with(&format!("[{item}]")));
    let slots = interface
        .outputs
        .iter()
        .filter(|(_, slot)| slot.name == name && !slot.is_high && is_named(&slot.part));
    let lanes = 0..observed.inputs.lanes.len() as u32;
    let mut spots: Vec<Spot> = lanes
        .flat_map(|lane| slots.clone().map(move |(&at, _)| interface.spot(Destination::Output(at), 4 * lane)))
        .collect();
    if !spots.is_empty() {
        return Ok(spots);
    }
    let found = interface
        .find(&name)
        .into_iter()
        .find(|(resource, _)| observed.inputs.buffers.contains_key(resource));
    let (resource, fields) = found.ok_or_else(|| interface.unknown("output", &name))?;
    let item = item.unwrap_or(0);
    let buffer = observed.inputs.buffers[&resource]
        .items
        .get(item as usize)
        .ok_or_else(|| format!("`{key}` has no such element"))?;
    let mut add =
        |byte, scalar| spots.push(Spot { destination: Destination::Item(resource, item), byte, scalar });
    match (resource.class, fields.as_slice()) {
        (Class::Image(ty, _), _) => (0..buffer.bytes).step_by(4).for_each(|byte| add(byte, ty.texel)),
        (_, [field]) => each_scalar(field, buffer.bytes, |_, _, byte| add(byte, field.ty.scalar)),
        _ => return Err(format!("`{key}` has several fields; name one, as in `{name}.field`")),
    }
    Ok(spots)
}

fn counter(counters: Counters, name: &str) -> Result<u64, String> {
    let Counters { instructions, active_lanes, issued_lanes, samples, loop_turns } = counters;
    let all = [
        ("instructions", instructions),
        ("active_lanes", active_lanes),
        ("issued_lanes", issued_lanes),
        ("samples", samples),
        ("loop_turns", loop_turns),
    ];
    let found = all.iter().find(|(known, _)| *known == name).map(|(_, count)| *count);
    found.ok_or_else(|| unknown_word("counter", name, all.map(|(known, _)| known)))
}

/// A value as RON.
fn literal(value: Option<Number>) -> String {
    match value {
        None => format!("\"{POISON}\""),
        Some(number) if number.to_f64().is_nan() => "NaN".to_owned(),
        Some(number) => number.to_string(),
    }
}

/// The comments in a list of values, each with the line break that ends it.
fn comments(mut list: &str) -> String {
    let mut comments = String::new();
    while let Some(start) = list.find('/') {
        list = &list[start..];
        let mut depth = 0;
        // RON's block comments nest.
        let closes_block = |&(at, _): &(usize, _)| {
            depth += i32::from(list[at..].starts_with("/*")) - i32::from(list[at..].starts_with("*/"));
            depth == 0
        };
        let end = match list.starts_with("//") {
            true => list.find('\n').map(|at| at + 1),
            false => list.char_indices().find(closes_block).map(|(at, _)| at + 2),
        };
        let (comment, rest) = list.split_at(list.ceil_char_boundary(end.unwrap_or(list.len())));
        comments.extend([" ", comment]);
        list = rest;
    }
    comments
}

impl Scenario {
    /// How a run departs from the expected values and counters, a line for each.
    pub(super) fn departures(
        &self,
        interface: &Interface,
        observed: Observed<'_>,
    ) -> Result<Vec<String>, String> {
        let mut departures = Vec::new();
        for (key, expected) in &self.values {
            let spots = spots(interface, observed, key)?;
            if spots.len() != expected.len() {
                departures.push(format!(
                    "`{key}` has {} values, and {} are expected",
                    spots.len(),
                    expected.len()
                ));
                continue;
            }
            for (index, (&spot, written)) in spots.iter().zip(expected).enumerate() {
                let expected = (written.0 != POISON).then(|| written.number(spot.scalar)).transpose();
                let (expected, found) =
                    (expected.map_err(|why| format!("values of `{key}`: {why}"))?, observed.read(spot));
                let is_near = |(a, b): (Number, Number)| {
                    let tolerance = self.tolerance;
                    tolerance > 0.0
                        && a.scalar.is_float()
                        && approx::relative_eq!(
                            a.to_f64(),
                            b.to_f64(),
                            epsilon = tolerance,
                            max_relative = tolerance
                        )
                };
                if !(expected.is_some() == found.is_some()
                    && (allows(expected, found) || expected.zip(found).is_some_and(is_near)))
                {
                    let all: Vec<String> =
                        spots.iter().take(64).map(|&spot| literal(observed.read(spot))).collect();
                    departures.push(format!(
                        "`{key}` has {} at index {index}, not {}; it is [{}]",
                        literal(found),
                        literal(expected),
                        all.join(", ")
                    ));
                    break;
                }
            }
        }
        for (name, &expected) in &self.counters {
            let found = counter(observed.run.counters, name)?;
            departures
                .extend((found != expected).then(|| format!("counter `{name}` is {found}, not {expected}")));
        }
        Ok(departures)
    }

    /// Rewrites each expected list and counter in the file, and nothing else.
    pub(super) fn bless(&self, interface: &Interface, observed: Observed<'_>) -> Result<(), Error> {
        #[derive(Deserialize)]
        #[serde(rename = "Scenario")]
        struct Spans<'a> {
            #[serde(borrow, default)]
            values: BTreeMap<String, &'a RawValue>,
            #[serde(borrow, default)]
            counters: BTreeMap<String, &'a RawValue>,
        }

        let source = read_stored_text(&self.path)?;
        let spans: Spans<'_> = parse_ron(&self.path, source.trim_start_matches('\u{feff}'))?;
        let list = |key: &str| -> Result<String, String> {
            let values: Vec<String> = spots(interface, observed, key)?
                .into_iter()
                .map(|spot| literal(observed.read(spot)))
                .collect();
            Ok(format!("[{}]", values.join(", ")))
        };
        let values = spans.values.iter().map(|(key, raw)| Ok((*raw, list(key)?)));
        let counters = spans
            .counters
            .iter()
            .map(|(name, raw)| Ok((*raw, counter(observed.run.counters, name)?.to_string())));
        let mut edits = values
            .chain(counters)
            .collect::<Result<Vec<_>, String>>()
            .map_err(|why| Error::in_file(&self.path, why))?;
        let start = |raw: &RawValue| raw.trim().get_ron().as_ptr().addr() - source.as_ptr().addr();
        edits.sort_by_key(|(raw, _)| std::cmp::Reverse(start(raw)));
        let mut text = source.clone();
        for (raw, new) in edits {
            let old = raw.trim().get_ron();
            // Comments inside a list outlive its values, ahead of the new ones.
            let new = new.replacen('[', &format!("[{}", comments(old)), 1);
            text.replace_range(start(raw)..start(raw) + old.len(), &new);
        }
        write_file(&self.path, text.as_bytes())
    }
}
