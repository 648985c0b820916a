//! "Did you mean" for misspelt names.
//!
//! A wrong suggestion is worse than none, so only slips of the hand count. `gelu` is one letter
//! from `relu`, and `layer.7.q` two from `layer.1.k`, but each is another thing and not a typo.

/// Edit distance is quadratic, and nobody types names longer than this.
const LONGEST: usize = 200;
/// Up to this length, most changes of one letter give another word.
const SHORT_WORD: usize = 4;
const VOWELS: [char; 5] = ['a', 'e', 'i', 'o', 'u'];

/// The candidate closest to `name`, if any is close enough to be a likely slip.
pub(crate) fn closest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    if name.len() > LONGEST {
        return None;
    }
    let name = name.to_lowercase();
    let mut best = None;
    for candidate in candidates {
        if candidate.len().abs_diff(name.len()) > name.len() / 2 + 2 {
            continue;
        }
        let lower_case = candidate.to_lowercase();
        if is_slip(&name, &lower_case) {
            let distance = strsim::osa_distance(&name, &lower_case);
            if best.is_none_or(|(least, _)| distance < least) {
                best = Some((distance, candidate));
            }
        }
    }
    best.map(|(_, candidate)| candidate)
}

/// ``"; did you mean `x`?"``, or nothing.
pub(crate) fn did_you_mean<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    closest(name, candidates).map_or_else(String::new, |found| format!("; did you mean `{found}`?"))
}

fn is_slip(typed: &str, meant: &str) -> bool {
    let digits = |name| str::chars(name).filter(char::is_ascii_digit);
    if !digits(typed).eq(digits(meant)) {
        return false;
    }
    let words = |name| str::split(name, |letter: char| !letter.is_alphanumeric());
    if words(typed).count() == words(meant).count() {
        return words(typed).zip(words(meant)).all(|(typed, meant)| is_misspelt(typed, meant));
    }
    let adds_prefix =
        |long: &str, short| long.strip_suffix(short).is_some_and(|it| it.ends_with('.'));
    adds_prefix(meant, typed)
        || adds_prefix(typed, meant)
        || is_misspelt(&words(typed).collect::<String>(), &words(meant).collect::<String>())
}

/// Whether two words are the same but for a slip.
fn is_misspelt(typed: &str, meant: &str) -> bool {
    if typed == meant {
        return true;
    }
    let (typed, meant): (Vec<char>, Vec<char>) = (typed.chars().collect(), meant.chars().collect());
    let length = typed.len().min(meant.len());
    if length > SHORT_WORD {
        let [typed, meant] = [typed, meant].map(String::from_iter);
        return strsim::osa_distance(&typed, &meant) <= length / 4;
    }
    // What is left of each without the start and the end that they share.
    let start = typed.iter().zip(&meant).take_while(|(a, b)| a == b).count();
    let from_the_end = typed[start..].iter().rev().zip(meant[start..].iter().rev());
    let end = from_the_end.take_while(|(a, b)| a == b).count();
    let is_inner_vowel = |letter| length > 2 && start > 0 && VOWELS.contains(letter);
    match (&typed[start..typed.len() - end], &meant[start..meant.len() - end]) {
        ([a, b], [c, d]) => (a, b) == (d, c),
        ([a], [b]) => is_inner_vowel(a) && is_inner_vowel(b),
        ([letter], []) | ([], [letter]) => {
            let is_doubled = start > 0 && typed[start - 1] == *letter;
            is_doubled || is_inner_vowel(letter) || (*letter == 's' && end == 0)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn slips_are_recognized() {
        for (typed, meant) in [
            ("ReLU", "relu"),
            ("rleu", "relu"),
            ("opp", "op"),
            ("nme", "name"),
            ("axis", "axes"),
            ("dim", "dims"),
            ("grayscale", "greyscale"),
            ("keepdims", "keep_dims"),
            ("random-resize-crop", "random_resized_crop"),
            ("layer.7.qeury", "layer.7.query"),
            ("layers.0.mlp.weight", "model.layers.0.mlp.weight"),
        ] {
            assert_eq!(closest(typed, ["other", meant]), Some(meant), "{typed}");
        }
    }

    #[test]
    fn another_word_is_not_suggested() {
        for (typed, other) in [
            ("min", "sin"),
            ("tan", "tanh"),
            ("gelu", "relu"),
            ("sign", "sin"),
            ("asin", "sin"),
            ("log2", "log"),
            ("softmin", "softmax"),
            ("log_softmax", "softmax"),
            ("random_flip", "random_crop"),
            ("a", "b"),
            ("layer.7.query", "layer.1.query"),
            ("layers.0.q_proj.weight", "layers.0.k_proj.weight"),
        ] {
            assert_eq!(closest(typed, [other]), None, "{typed}");
        }
    }
}
