//! An output folder, whose earlier contents stay whole until the new ones are complete.
//!
//! New files gather in a hidden folder inside it and are then renamed into place. The folder
//! itself is never swapped, since it may be the working directory, a link or a mount, and may hold
//! the user's own files. A list of the files that we wrote says which ones we may later remove.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

const STAGING_PREFIX: &str = ".stormbreak-staging-";
const MANIFEST: &str = ".stormbreak-files";
const LONGEST_NAME: usize = 80;
/// How often a step is tried whose folders another run may remove while they are empty.
const TRIES: usize = 100;

/// Results could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write results to {}: {cause}", path.display())]
pub struct FolderError {
    path: PathBuf,
    cause: io::Error,
}

/// A folder to write one set of results to. Dropped without [`Self::commit`], it changes nothing.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    staging: Option<Staging>,
    files: BTreeSet<String>,
    /// Whether the files of an earlier run that these do not replace are stale.
    tidies: bool,
}

#[derive(Debug)]
struct Staging {
    /// Held while this process lives, so that a later run can tell what a killed one left.
    _lock: File,
    root: TempDir,
    /// Last, so that it is dropped once `root` has gone.
    _made: MadeFolders,
}

/// Folders that were made to hold the results, deepest first. They go again if left empty.
#[derive(Debug)]
struct MadeFolders(Vec<PathBuf>);

impl Drop for MadeFolders {
    fn drop(&mut self) {
        // The first that holds anything ends it.
        let _ = self.0.iter().try_for_each(fs::remove_dir);
    }
}

/// A user's name for something, as one harmless file name. A name that has to be changed gets a
/// checksum, which keeps it apart from others.
pub fn file_name(name: &str) -> String {
    let plain = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
    let kept = name[..name.floor_char_boundary(LONGEST_NAME)].replace(|letter| !plain(letter), "-");
    let kept = kept.trim_matches(['.', '-']);
    if kept == name && !name.is_empty() {
        return name.to_owned();
    }
    let checksum = (name.bytes()).fold(0u32, |sum, byte| {
        sum.wrapping_mul(31).wrapping_add(byte.into())
    });
    format!(
        "{}-{checksum:08x}",
        if kept.is_empty() { "unnamed" } else { kept }
    )
}

impl Folder {
    /// Checks that `path` can be written, before any long work, and leaves no trace.
    /// Pass any part that a user named through [`file_name`].
    ///
    /// # Errors
    ///
    /// If it is not a folder, or cannot be made or written.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, FolderError> {
        let path: PathBuf = path.into();
        let exists = |folder: &&Path| folder.symlink_metadata().is_ok();
        let probe = persistently(|| {
            let nearest = path.ancestors().find(exists).unwrap_or(Path::new("."));
            let problem = || io::Error::other(format!("{} is not a folder", nearest.display()));
            match nearest.metadata() {
                Ok(found) if found.is_dir() => tempfile::tempfile_in(nearest).map(drop),
                Err(gone) if !nearest.is_symlink() => Err(gone),
                _ => Err(problem()),
            }
        });
        let folder = Self {
            path,
            staging: None,
            files: BTreeSet::new(),
            tidies: true,
        };
        probe.map_err(|cause| folder.error(cause))?;
        Ok(folder)
    }

    /// Makes it leave every other file alone, and keep no list of its own.
    pub(crate) fn adding(mut self) -> Self {
        self.tidies = false;
        self
    }

    /// Stages a file. `name` may start with a subfolder, as in `logs/a.jsonl`.
    ///
    /// # Errors
    ///
    /// If the name leads out of the folder, or the file cannot be written.
    pub fn write(&mut self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), FolderError> {
        fs::write(self.reserve(name)?, contents).map_err(|cause| self.error(cause))
    }

    /// Says where to create the file `name`, for a writer that streams.
    ///
    /// # Errors
    ///
    /// As [`Self::write`].
    pub fn reserve(&mut self, name: &str) -> Result<PathBuf, FolderError> {
        self.stage(name).map_err(|cause| self.error(cause))
    }

    /// Puts the staged files in place, and removes those of ours that they make stale.
    ///
    /// # Errors
    ///
    /// If a file cannot be moved. The earlier files are then put back.
    pub fn commit(mut self) -> Result<PathBuf, FolderError> {
        self.swap().map_err(|cause| self.error(cause))?;
        Ok(self.path.clone())
    }

    fn stage(&mut self, name: &str) -> io::Result<PathBuf> {
        if !stays_inside(name) {
            return Err(io::Error::other(format!("{name:?} is not a plain name")));
        }
        let path = self.staging_root()?.join("new").join(name);
        make_parent(&path)?;
        self.files.insert(name.to_owned());
        Ok(path)
    }

    fn staging_root(&mut self) -> io::Result<PathBuf> {
        let staging = match &mut self.staging {
            Some(staging) => staging,
            empty => empty.insert(persistently(|| Staging::begin(&self.path))?),
        };
        Ok(staging.root.path().to_owned())
    }

    fn swap(&mut self) -> io::Result<()> {
        let root = self.staging_root()?;
        let (staged, old) = (root.join("new"), root.join("old"));
        fs::create_dir_all(&staged)?;
        self.files.retain(|name| staged.join(name).is_file());
        let _turn = take_turn(&self.path);
        if !self.tidies {
            let into_place = |name: &String| fs::rename(staged.join(name), self.path.join(name));
            return self.files.iter().try_for_each(into_place);
        }

        // Only subfolders written anew are tidied: plotting saved logs again must not remove them.
        let earlier = fs::read_to_string(self.path.join(MANIFEST)).unwrap_or_default();
        let renewed: BTreeSet<_> = self
            .files
            .iter()
            .map(|name| Path::new(name).parent())
            .collect();
        let (stale, kept): (Vec<&str>, Vec<&str>) = (earlier.lines())
            .filter(|name| stays_inside(name) && !self.files.contains(*name))
            .partition(|name| renewed.contains(&Path::new(name).parent()));
        let ours: Vec<&str> = self.files.iter().map(String::as_str).collect();
        let manifest = [&ours[..], &kept].concat().join("\n") + "\n";
        fs::write(staged.join(MANIFEST), manifest)?;

        let mut moves = Vec::new();
        for (names, is_new) in [(&ours[..], true), (&[MANIFEST], true), (&stale, false)] {
            for name in names {
                let place = self.path.join(name);
                if place.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                    moves.push((place.clone(), old.join(name)));
                }
                if is_new {
                    moves.push((staged.join(name), place));
                }
            }
        }
        move_all(&moves)
    }

    fn error(&self, cause: io::Error) -> FolderError {
        FolderError {
            path: self.path.clone(),
            cause,
        }
    }
}

impl Staging {
    fn begin(folder: &Path) -> io::Result<Self> {
        let missing = folder.ancestors().take_while(|folder| !folder.exists());
        let made = MadeFolders(missing.map(Path::to_owned).collect());
        fs::create_dir_all(folder)?;
        let _turn = take_turn(folder);
        for entry in fs::read_dir(folder)?.flatten() {
            let is_staging = entry
                .file_name()
                .to_string_lossy()
                .starts_with(STAGING_PREFIX);
            let lock = || File::open(entry.path().join("lock"));
            if is_staging && lock().is_ok_and(|lock| lock.try_lock().is_ok()) {
                // Failing to tidy up after another run is no reason to fail this one.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let root = TempDir::with_prefix_in(STAGING_PREFIX, folder)?;
        let lock = File::create(root.path().join("lock"))?;
        // Where locks are not supported, no other run can take this one either.
        let _ = lock.try_lock();
        Ok(Self {
            _lock: lock,
            root,
            _made: made,
        })
    }
}

/// Keeps other runs from changing `folder` until it is dropped, where a folder can be locked.
fn take_turn(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|file| file.lock().is_ok())
}

fn persistently<T>(mut step: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    use io::ErrorKind::{AlreadyExists, NotFound};
    for _ in 1..TRIES {
        match step() {
            // `create_dir_all` gives the second if a folder that it met has gone when it looks again.
            Err(error) if matches!(error.kind(), NotFound | AlreadyExists) => {}
            ended => return ended,
        }
    }
    step()
}

/// Makes every move, or undoes those made.
fn move_all(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    for (done, (from, to)) in moves.iter().enumerate() {
        if let Err(error) = make_parent(to).and_then(|()| fs::rename(from, to)) {
            for (from, to) in moves[..done].iter().rev() {
                let _ = fs::rename(to, from);
            }
            return Err(io::Error::other(format!("{}: {error}", to.display())));
        }
    }
    Ok(())
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn stays_inside(name: &str) -> bool {
    let plain = |part| matches!(part, Component::Normal(_));
    !name.is_empty() && !name.contains('\n') && Path::new(name).components().all(plain)
}
