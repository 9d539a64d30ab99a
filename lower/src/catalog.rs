//! The built-in passes by name, as the command line and scenarios ask for them: `NAME[:KEY=VALUE,...]`.

use lanesim_ir::unknown_word;

use crate::{CATALOG, Pass};

/// The `KEY=VALUE` pairs that a pass was given, in order. Each key is one that it lists.
pub(crate) type Given<'a> = [(&'a str, &'a str)];
pub(crate) type Built = Result<Box<dyn Pass>, String>;

/// A built-in pass.
pub struct PassInfo {
    /// Its name.
    pub name: &'static str,
    /// What it does, in a sentence.
    pub summary: &'static str,
    /// Each option's key, and what it does.
    pub options: &'static [(&'static str, &'static str)],
    /// The mistakes that it can be told to make.
    pub flaws: &'static [FlawInfo],
    pub(crate) build: fn(&Given<'_>, Option<&str>) -> Built,
}

/// A deliberate mistake.
pub struct FlawInfo {
    /// Its name.
    pub name: &'static str,
    /// What goes wrong.
    pub summary: &'static str,
}

/// The passes that `specs` name, with `flaw` in each one that has it.
pub fn configure(specs: &[impl AsRef<str>], flaw: Option<&str>) -> Result<Vec<Box<dyn Pass>>, String> {
    let (mut passes, mut flaws) = (Vec::new(), Vec::new());
    for spec in specs {
        let (name, options) = spec.as_ref().split_once(':').unwrap_or((spec.as_ref(), ""));
        let info = CATALOG.iter().find(|info| info.name == name.trim());
        let info = info.ok_or_else(|| unknown_word("pass", name, CATALOG.iter().map(|info| info.name)))?;
        let options = options.split(',').filter(|option| !option.trim().is_empty()).map(|option| {
            let (key, value) =
                option.split_once('=').ok_or_else(|| format!("`{option}` is not KEY=VALUE"))?;
            let mut keys = info.options.iter().map(|(key, _)| *key);
            match keys.clone().any(|known| known == key.trim()) {
                true => Ok((key.trim(), value.trim())),
                false => Err(unknown_word("option", key, &mut keys)),
            }
        });
        let flaw = flaw.filter(|flaw| info.flaws.iter().any(|known| known.name == *flaw));
        let pass =
            options.collect::<Result<Vec<_>, String>>().and_then(|options| (info.build)(&options, flaw));
        passes.push(pass.map_err(|why| format!("pass `{}`: {why}", info.name))?);
        flaws.extend(info.flaws.iter().map(|flaw| flaw.name));
    }
    match flaw {
        Some(flaw) if flaws.is_empty() => Err(format!("flaw `{flaw}` needs a pass that has flaws")),
        Some(flaw) if !flaws.contains(&flaw) => Err(unknown_word("flaw", flaw, flaws)),
        _ => Ok(passes),
    }
}
