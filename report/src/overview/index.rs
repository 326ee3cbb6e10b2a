//! `index.html`: the overview, and a link to every report in its folder.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::advice::Advice;
use super::{GRID_KEY, Overview};
use crate::folder::{Folder, FolderError, file_name};
use crate::page::{self, scrolling};
use crate::text::html;

const INDEX: &str = "index.html";
const TITLE: &str = "Stormbreak: the modes side by side";
/// Reports of earlier runs beyond this many are not linked.
const MOST_EARLIER: usize = 200;

impl Overview {
    /// Writes `index.html` into `out`, which holds each scenario's folder, and gives its path.
    /// `None` if a page that is not ours has that name, which is left as it is.
    ///
    /// # Errors
    ///
    /// If it cannot be written.
    pub fn write_index(&self, out: &Path) -> Result<Option<PathBuf>, FolderError> {
        let path = out.join(INDEX);
        if path.exists() && !fs::read_to_string(&path).is_ok_and(|page| page.contains(TITLE)) {
            return Ok(None);
        }
        let mut folder = Folder::open(out)?.adding();
        folder.write(INDEX, self.page(out))?;
        folder.commit()?;
        Ok(Some(path))
    }

    fn page(&self, out: &Path) -> String {
        let Advice { text, paste } = Advice::of(self);
        let mut body = format!("<h1>{TITLE}</h1>\n{}", scrolling(&self.grid()));
        body += &format!(
            "<p class=\"quiet\">{GRID_KEY}</p>\n<h2>What to use</h2>\n<p>{}</p>\n",
            html(&text)
        );
        if let Some(paste) = paste {
            let lines: Vec<String> = paste.lines.iter().map(|line| html(line)).collect();
            body += &format!(
                "<p>{}</p>\n<pre>{}</pre>\n",
                html(&paste.lead),
                lines.join("\n")
            );
        }
        let (mut reports, mut earlier) = (String::new(), reports_under(out));
        for (scenario, _) in &self.0 {
            let folder = file_name(&scenario.name);
            reports += &link(&folder, &scenario.name, &scenario.about);
            earlier.retain(|other| *other != folder);
        }
        body += &format!("<h2>Reports</h2>\n<ul>\n{reports}</ul>\n");
        if !earlier.is_empty() {
            let links: String = earlier.iter().map(|it| link(it, it, "")).collect();
            body += &format!("<p class=\"quiet\">From other runs:</p>\n<ul>\n{links}</ul>\n");
        }
        body += &format!("<h2>The modes</h2>\n{}", scrolling(&self.glossary()));
        page::document(TITLE, &body)
    }
}

/// The folders with a report, whichever command wrote it.
fn reports_under(out: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for under in ["", "sim/", "import/"] {
        let entries = fs::read_dir(out.join(under))
            .into_iter()
            .flatten()
            .flatten();
        let folders = entries.filter(|entry| entry.path().join("report.html").is_file());
        let names =
            folders.filter_map(|entry| Some(format!("{under}{}", entry.file_name().to_str()?)));
        found.extend(names.take(MOST_EARLIER));
    }
    found.sort();
    found
}

fn link(folder: &str, name: &str, about: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-');
    let (folder, name, about) = (
        utf8_percent_encode(folder, ESCAPED),
        html(name),
        html(about),
    );
    format!(
        "<li><a href=\"{folder}/report.html\">{name}</a> <span class=\"quiet\">{about}</span></li>\n"
    )
}
