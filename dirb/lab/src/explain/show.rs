//! An explanation as tables and a picture.

use std::fmt;

use stormbreak_report::chart::{Axis, Cell, Figure, Panel, color};
use stormbreak_report::table::{Table, or_dash};
use stormbreak_report::text::{list, printable};

use super::{Explanation, Importance, Phase, PhaseLinks};

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", printable(&self.source()))?;
        writeln!(
            f,
            "First-layer weights, and the effect of holding a feature at its training mean"
        )?;
        let mut table = Table::new(["feature", "weight", "decisions changed", "success change"]);
        for feature in &self.features {
            table.row([
                feature.name.to_owned(),
                format!("{:.2}", feature.weight),
                format!("{:.1}%", feature.decisions_changed * 100.0),
                format!("{:+.4}", feature.success_change),
            ]);
        }
        table.fmt(f)?;
        for phase in &self.phases {
            let when = match phase.phase {
                Phase::Before => "Before any disturbance",
                Phase::During => "During a disturbance",
                Phase::After => "After a disturbance",
            };
            let count = phase.decisions;
            write!(
                f,
                "\n{when}, {count} decisions: correlation (r) and mutual information (bits)\n{}",
                self.links(phase)
            )?;
        }
        Ok(())
    }
}

impl Explanation {
    fn source(&self) -> String {
        let (first, last) = (self.seed, self.seed + self.runs - 1);
        format!(
            "Simulated on {}, seeds {first} to {last}. Mean success {:.4}.",
            list(&self.scenarios),
            self.success_rate
        )
    }

    fn links(&self, phase: &PhaseLinks) -> Table {
        let header = phase
            .targets
            .iter()
            .flat_map(|links| [format!("{} r", links.target), "bits".to_owned()]);
        let mut table = Table::new(["feature".to_owned()].into_iter().chain(header));
        for (index, feature) in self.features.iter().enumerate() {
            let cells = phase.targets.iter().flat_map(|links| {
                let correlation = links.correlation[index].map(|r| format!("{r:+.2}"));
                let bits = links.mutual_information_bits[index];
                [or_dash(correlation), format!("{bits:.2}")]
            });
            table.row([feature.name.to_owned()].into_iter().chain(cells));
        }
        table
    }

    /// What is lost with each feature, as bars.
    pub fn picture(&self) -> Figure {
        let mut ranked: Vec<&Importance> = self.features.iter().collect();
        ranked.sort_by(|a, b| a.decisions_changed.total_cmp(&b.decisions_changed));
        let bars = |title: &str, x: Axis, value: fn(&Importance) -> f64| {
            let bar = |(feature, row): (&&Importance, u32)| Cell {
                x: value(feature).min(0.0)..value(feature).max(0.0),
                y: f64::from(row) - 0.35..f64::from(row) + 0.35,
                color: color::BLUE,
            };
            let names = Axis::new("").categories(ranked.iter().map(|feature| feature.name));
            Panel::new(title, x, names).cells(ranked.iter().zip(0..).map(bar))
        };
        Figure::new("What the controller relies on")
            .subtitle("Each feature in turn is held at its training mean. Features overlap, so one can matter little because another stands in for it.")
            .columns(2)
            .panel_height(380)
            .panel(bars("Decisions that change", Axis::new("share of decisions").percent(), |feature| feature.decisions_changed))
            .panel(bars("Success that is lost", Axis::new("percentage points of calls"), |feature| -100.0 * feature.success_change))
            .footnote(self.source())
    }
}
