//! Finding a step's processes. Where there is no `/proc`, only its process group is reached.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgid, getpid, kill_process, kill_process_group};

use super::INPUT_VARIABLE;

struct Process {
    pid: Pid,
    parent: i32,
}

/// All processes that have not exited.
fn processes() -> Vec<Process> {
    let read = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before these fields is in brackets, and may itself hold any byte.
        let mut fields = std::str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace();
        fields.next().filter(|state| *state != "Z")?;
        Some(Process { pid, parent: fields.next()?.parse().ok()? })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

/// Those that `is_root` picks, and all below them.
fn trees(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, mut rest): (Vec<_>, Vec<_>) = processes().into_iter().partition(is_root);
    let mut index = 0;
    while let Some(parent) = found.get(index).map(|process| process.pid.as_raw_pid()) {
        found.extend(rest.extract_if(.., |process| process.parent == parent));
        index += 1;
    }
    found
}

/// Signals the shell's group, and the processes below this keeper that have left it. Those are listed first, so that
/// what a trap starts for its clean-up is spared.
pub(super) fn terminate_all(shell: Pid) {
    let (mut below, mut index) = (children(getpid()), 0);
    while let Some(&parent) = below.get(index) {
        below.extend(children(parent));
        index += 1;
    }
    below.retain(|pid| getpgid(Some(*pid)) != Ok(shell));
    _ = kill_process_group(shell, Signal::TERM);
    below.into_iter().for_each(|pid| _ = kill_process(pid, Signal::TERM));
}

/// Far quicker than reading all processes, but it may miss one that is being born.
fn children(parent: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid())).into_iter().flatten().flatten();
    let listed: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    listed.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

pub(super) fn kill_all(shell: Pid) {
    _ = kill_process_group(shell, Signal::KILL);
    let keeper = getpid().as_raw_pid();
    trees(|process| process.parent == keeper).iter().for_each(|process| _ = kill_process(process.pid, Signal::KILL));
}

fn has_variable(process: &Process, start: &[u8]) -> bool {
    let environment = std::fs::read(format!("/proc/{}/environ", process.pid.as_raw_pid())).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|variable| variable.starts_with(start))
}

/// Stops every process below this one, and those that have left it but have `mark` in their environment. It waits until
/// they are gone, with `grace` between SIGTERM and SIGKILL.
pub fn stop_descendants(mark: &str, grace: Duration) {
    // So that those whose parents die first stay below it.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
    let (own, began) = (getpid().as_raw_pid(), Instant::now());
    let below = || trees(|process| process.parent == own || has_variable(process, mark.as_bytes()));
    let signal = |signal| below().iter().filter(|process| kill_process(process.pid, signal).is_ok()).count();
    signal(Signal::TERM);
    while if began.elapsed() < grace { !below().is_empty() } else { signal(Signal::KILL) > 0 } {
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Kills the processes of runs under `work_dir` that no keeper watches any more, and waits until they are gone.
/// They are known by that folder's name in their environment, never by a PID that may have been reused.
pub(crate) fn kill_strays(work_dir: &Path) {
    let mark = [INPUT_VARIABLE.as_bytes(), b"=", work_dir.as_os_str().as_bytes(), b"/"].concat();
    let give_up = Instant::now() + Duration::from_secs(5);
    while Instant::now() < give_up {
        let strays = trees(|process| has_variable(process, &mark));
        if strays.iter().filter(|stray| kill_process(stray.pid, Signal::KILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    tracing::warn!("Some processes of runs in {} did not stop.", work_dir.display());
}
