//! Enums whose variants are words that users type, and the message for a word that is none of them.

/// Declares an enum with one word per variant, and `ALL`, `name`, `FromStr` and `Display` for it.
/// The literal after the enum's name is what errors call it.
#[macro_export]
macro_rules! keywords {
    ($(#[$meta:meta])* $vis:vis enum $name:ident $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident $word:literal),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $vis enum $name { $($(#[$variant_meta])* $variant),+ }

        impl $name {
            /// Every variant, in declaration order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The word that users type.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }

            /// The variant that `word` names.
            pub fn named(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)+ _ => None }
            }
        }

        impl ::std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> ::std::result::Result<Self, String> {
                Self::named(word).ok_or_else(|| $crate::unknown_word($what, word, [$($word),+]))
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

/// The candidate that `word` is most likely a slip for.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const SIMILAR: f64 = 0.8;
    let word = word.to_lowercase();
    let scored =
        candidates.into_iter().map(|known| (strsim::jaro_winkler(&word, &known.to_lowercase()), known));
    scored.filter(|(score, _)| *score > SIMILAR).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}

/// Says that `word` is no known `what`, with the nearest candidate or, if they are few, all of them.
pub fn unknown_word<'a>(what: &str, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const FEW: usize = 16;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    let advice = match did_you_mean(word, candidates.iter().copied()) {
        Some(nearest) => format!("; did you mean `{nearest}`?"),
        None if (1..=FEW).contains(&candidates.len()) => format!("; expected `{}`", candidates.join("`, `")),
        None => String::new(),
    };
    format!("unknown {what} `{word}`{advice}")
}
