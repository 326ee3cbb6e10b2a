//! Models on disk.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use stormbreak_dirb::Model;

/// The model's name in a training run's folder.
pub(crate) const MODEL_FILE: &str = "model.json";
/// Well above a checkpoint of the widest network that can be trained.
const MOST_BYTES: u64 = 256 << 20;

/// The model in a file or in a training run's folder, or else the shipped one.
pub fn load_model(path: Option<&Path>) -> Result<Arc<Model>> {
    let Some(path) = path else {
        return Ok(Model::shipped());
    };
    let file = if path.is_dir() {
        path.join(MODEL_FILE)
    } else {
        path.to_owned()
    };
    let model = read_text(&file).and_then(|text| Ok(Model::from_json(&text)?));
    model
        .map(Arc::new)
        .with_context(|| format!("cannot use the model {}", file.display()))
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let length = File::open(path)?
        .take(MOST_BYTES + 1)
        .read_to_string(&mut text)?;
    ensure!(
        length as u64 <= MOST_BYTES,
        "the file is over {} MB",
        MOST_BYTES >> 20
    );
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
