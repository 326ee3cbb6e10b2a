//! A table of text, for a terminal or a page.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::text::{html, printable};

/// A cell's text, or the dash that stands for a figure that is not known.
pub fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| "-".to_owned())
}

/// Rows under a header. Names stand to the left, and the figures after them to the right.
#[derive(Clone, Debug)]
pub struct Table {
    /// The header first.
    rows: Vec<Vec<String>>,
    name_columns: usize,
}

impl Table {
    /// A table whose first column holds names.
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self {
            rows: Vec::new(),
            name_columns: 1,
        };
        table.row(header);
        table
    }

    /// Says how many columns hold names or other words.
    pub fn name_columns(mut self, count: usize) -> Self {
        self.name_columns = count;
        self
    }

    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let cells = cells.into_iter().map(|cell| printable(cell.as_ref()));
        self.rows.push(cells.collect());
    }

    /// The table as an HTML element.
    pub(crate) fn html(&self) -> String {
        let mut page = String::from("<table>\n");
        for (index, row) in self.rows.iter().enumerate() {
            page.push_str("<tr>");
            for (column, cell) in row.iter().enumerate() {
                let is_name = column < self.name_columns;
                let (tag, attributes) = match (index, is_name) {
                    (0, true) => ("th", r#" scope="col" class="name""#),
                    (0, false) => ("th", r#" scope="col""#),
                    (_, true) => ("th", r#" scope="row" class="name""#),
                    (_, false) => ("td", ""),
                };
                page.push_str(&format!("<{tag}{attributes}>{}</{tag}>", html(cell)));
            }
            page.push_str("</tr>\n");
        }
        page + "</table>"
    }
}

/// Aligned columns, each line ended.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.width()).max().unwrap_or(0)
        };
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widths: Vec<usize> = (0..columns).map(width).collect();
        for row in &self.rows {
            let cells = row.iter().enumerate().map(|(column, cell)| {
                let padding = " ".repeat(widths[column] - cell.width());
                if column < self.name_columns {
                    format!("{cell}{padding}")
                } else {
                    format!("{padding}{cell}")
                }
            });
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_under_wide_letters() {
        let mut table = Table::new(["mode", "calls"]);
        table.row(["再試行", "7"]);
        table.row(["a", "1,000,000"]);
        let lines = "mode        calls\n再試行          7\na       1,000,000\n";
        assert_eq!(table.to_string(), lines);
    }
}
