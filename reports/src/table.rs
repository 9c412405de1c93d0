//! Figures as text: numbers, and tables for a page, a terminal or a spreadsheet.

use std::fmt;

/// Three significant digits or the whole number, with commas between thousands.
pub(crate) fn number(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 9.0) };
    let mut text = format!("{value:.*}", decimals as usize);
    if text.contains('.') {
        text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    }
    let first_digit = usize::from(text.starts_with('-'));
    let mut end = text.find('.').unwrap_or(text.len());
    while end > first_digit + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text
}

/// A number with its noun, which takes an "s" unless there is one.
pub(crate) fn counted(count: f64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1.0 { "" } else { "s" })
}

/// Cells of text under headings. It displays as Markdown.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table without rows.
    pub fn new(headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { headings: headings.into_iter().map(Into::into).collect(), rows: Vec::new() }
    }

    /// Adds a row, which needs a cell under each heading.
    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        let row = self.rows.push_mut(cells.into_iter().collect());
        assert_eq!(row.len(), self.headings.len(), "{row:?} under {:?}", self.headings);
    }

    /// Whether it has no row.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn to_csv(&self) -> String {
        // Quotes do not stop a spreadsheet from running a cell as a formula, but an apostrophe does.
        let defuse = |cell: &String| {
            let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
            if is_formula { format!("'{cell}") } else { cell.clone() }
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in std::iter::once(&self.headings).chain(&self.rows) {
            writer.write_record(row.iter().map(defuse)).expect("the rows have one length");
        }
        String::from_utf8(writer.into_inner().expect("memory takes any bytes")).expect("the cells are text")
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "| {} |", self.headings.join(" | "))?;
        writeln!(formatter, "|{}", "---|".repeat(self.headings.len()))?;
        self.rows.iter().try_for_each(|row| writeln!(formatter, "| {} |", row.join(" | ")))
    }
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn numbers_keep_three_digits_or_their_whole_part() {
        let numbers = [0.0, 0.001234, 0.9996, 12.34, 100.0, 999.6, 1_234_567.8].map(number);
        assert_eq!(numbers, ["0", "0.00123", "1", "12.3", "100", "1,000", "1,234,568"]);
    }
}
