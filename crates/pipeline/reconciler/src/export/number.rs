//! Amounts, as people and spreadsheets write them.
//!
//! `1,234.50` shows its decimal mark, and `1,234` does not. So the first amount that shows one
//! decides for the whole file, and until then such an amount is unclear.

use shiponce_domain::{Currency, UnknownWord};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::error::CellError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    fn character(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }
}

/// Returns plain digits with at most a point, and without the sign.
pub(super) fn read(text: &str, mark: &mut Option<DecimalMark>) -> Result<String, CellError> {
    let not_an_amount = || CellError::Wrong(format!("{text:?} is not an amount"));
    let bare = bare(text);
    if !bare.contains(|c: char| c.is_ascii_digit())
        || bare.contains(|c: char| !c.is_ascii_digit() && c != '.' && c != ',')
    {
        return Err(not_an_amount());
    }
    if !bare.contains(['.', ',']) {
        return Ok(bare);
    }
    let readings = DecimalMark::VARIANTS
        .iter()
        .filter_map(|mark| Some((*mark, under(&bare, *mark)?)));
    let mut readings: Vec<(DecimalMark, String)> = readings.collect();
    match (*mark, readings.len()) {
        (_, 0) => Err(not_an_amount()),
        (Some(known), _) => under(&bare, known).ok_or_else(|| {
            CellError::Wrong(format!("{text:?} does not fit the file's decimal {known}"))
        }),
        (None, 1) => {
            let (shown, digits) = readings.remove(0);
            *mark = Some(shown);
            Ok(digits)
        }
        (None, _) => Err(CellError::Unclear(format!(
            "{text:?} may have a decimal mark or grouped digits; pass --decimal point or --decimal comma"
        ))),
    }
}

/// An amount may have a currency's code or sign beside it, which must then be the row's.
pub(super) fn check_currency(text: &str, currency: &Currency) -> Result<(), CellError> {
    let is_of_number = |c: char| {
        c.is_numeric()
            || c.is_whitespace()
            || ".,'’+()".contains(c)
            || is_negative(c.encode_utf8(&mut [0; 4]))
    };
    let written = text.replace(is_of_number, "").to_uppercase();
    let code = currency.as_str();
    let is_its_own = match written.as_str() {
        "" => true,
        "₹" | "RS" => code == "INR",
        "€" => code == "EUR",
        "£" => code == "GBP",
        letters if letters.len() == 3 && letters.is_ascii() && !letters.contains('$') => {
            letters == code
        }
        // Many currencies share a sign such as `$`, and none of them is one of these.
        _ => !matches!(code, "INR" | "EUR" | "GBP"),
    };
    if is_its_own {
        return Ok(());
    }
    Err(CellError::Wrong(format!(
        "{text:?} is not an amount in {code}; add a column for the currency, or pass --currency"
    )))
}

/// Whether an amount is negative. The sign may stand on either side of a currency.
pub(super) fn is_negative(text: &str) -> bool {
    let is_dash = |c| ('\u{2010}'..='\u{2015}').contains(&c);
    text.contains(['-', '(', '−', '－']) || text.contains(is_dash)
}

/// The amount without its currency, its sign, and the spaces or apostrophes that group its digits.
fn bare(text: &str) -> String {
    let text = text.replace("Rs.", "");
    let is_around = |c: char| !c.is_numeric() && (!c.is_ascii_punctuation() || "$+-()".contains(c));
    let inner = text.trim_matches(is_around);
    // `5k` and `2 lakh` have no currency after them, which is a sign or three letters.
    let letters_after = text
        .chars()
        .rev()
        .take_while(|c| is_around(*c))
        .filter(char::is_ascii_alphabetic)
        .count();
    if !matches!(letters_after, 0 | 3) {
        return text;
    }
    inner.replace(|c: char| c.is_whitespace() || c == '\'' || c == '’', "")
}

/// The amount as plain digits, if it can be read with this mark. Groups are of three digits, or in
/// India of two.
fn under(bare: &str, mark: DecimalMark) -> Option<String> {
    let (whole, fraction) = bare.split_once(mark.character()).unwrap_or((bare, "0"));
    if fraction.is_empty() || fraction.contains(['.', ',']) {
        return None;
    }
    let groups: Vec<&str> = whole.split(mark.other().character()).collect();
    if let [first, middle @ .., last] = groups.as_slice() {
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && middle.iter().all(|group| matches!(group.len(), 2 | 3))
            && last.len() == 3;
        if !is_grouped {
            return None;
        }
    }
    Some(format!("0{}.{fraction}", groups.concat()))
}

#[cfg(test)]
mod tests {
    use shiponce_domain::Minor;

    use super::*;

    fn paise(text: &str, mut mark: Option<DecimalMark>) -> Result<i64, CellError> {
        read(text, &mut mark).map(|digits| Minor::parse(&digits, 2).unwrap().get())
    }

    #[test]
    fn the_usual_spellings_give_one_amount() {
        for text in [
            "123456.5",
            "1,23,456.50",
            "123,456.50",
            "123.456,50",
            "123 456,5",
            "123\u{a0}456,50",
            "123'456.50",
            "₹1,23,456.50",
            "Rs. 123456.50",
            "123456,50 EUR",
            "-123456.50",
            "(123,456.50)",
        ] {
            assert_eq!(paise(text, None), Ok(12_345_650), "{text}");
        }
    }

    #[test]
    fn a_currency_beside_an_amount_must_be_the_rows() {
        let fits = |text, code: &str| check_currency(text, &code.parse().unwrap()).is_ok();
        assert!(
            fits("Rs. 1,499.00", "INR") && fits("(499.00 inr)", "INR") && fits("US$4.99", "USD")
        );
        assert!(!fits("499.00 USD", "INR") && !fits("$499.00", "INR") && !fits("499,00 €", "USD"));
    }

    #[test]
    fn one_mark_before_three_digits_needs_the_rest_of_the_file() {
        assert!(matches!(paise("1,500", None), Err(CellError::Unclear(_))));
        assert_eq!(paise("1,500", Some(DecimalMark::Point)), Ok(150_000));
        assert_eq!(paise("1,500", Some(DecimalMark::Comma)), Ok(150));
        assert_eq!(paise("0.500", None), Ok(50));
    }

    #[test]
    fn what_is_no_amount_or_breaks_the_files_habit_is_refused() {
        for text in [
            "", "n/a", "1.2.3", "1,2,3", "1E+3", "5k", "12-34", "#DIV/0!", "5%",
        ] {
            assert!(
                matches!(paise(text, None), Err(CellError::Wrong(_))),
                "{text}"
            );
        }
        assert!(paise("12,50", Some(DecimalMark::Point)).is_err());
    }
}
