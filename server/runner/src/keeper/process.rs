//! The keeper's side.

use std::io::{self, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::Pid;

use super::{Command, Ending, Exit, Request, Usage, tree};

/// Time for helpers such as `tee` to finish after the shell has exited.
const LINGER: Duration = Duration::from_millis(500);
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);
const KILL_AGAIN: Duration = Duration::from_millis(20);

/// Runs steps for the agent at the other end of standard input, until that closes.
pub fn serve() -> io::Result<()> {
    // Away from the agent's terminal: Ctrl-C is for the agent, which then stops its steps in good order.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let agent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (child_ended, on_signal) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, on_signal)?;

    while let Ok((request, files)) = receive(&agent) {
        // A stop can cross the ending of the step that it was meant for.
        let (Request::Start(command), Ok([stdout, stderr])) = (request, <[OwnedFd; 2]>::try_from(files)) else {
            continue;
        };
        let ending = match spawn(&command, stdout, stderr) {
            Ok(shell) => watch(shell, Duration::from_millis(command.grace_ms), &agent, &child_ended)?,
            Err(error) => {
                Ending { exit: Exit::NotStarted(explain(&command, &error)), left_running: false, usage: None }
            }
        };
        if (&agent).write_all((serde_json::to_string(&ending)? + "\n").as_bytes()).is_err() {
            break;
        }
    }
    Ok(())
}

fn receive(mut agent: &UnixStream) -> io::Result<(Request<Command>, Vec<OwnedFd>)> {
    let (mut length, mut space) = ([0; 4], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let read = rustix::io::retry_on_intr(|| {
        recvmsg(agent, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::empty())
    })?;
    let mut files = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            files.extend(received);
        }
    }
    files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC))?;
    agent.read_exact(&mut length[read.bytes..])?;
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    agent.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, files))
}

#[allow(unsafe_code)]
fn spawn(command: &Command, stdout: OwnedFd, stderr: OwnedFd) -> io::Result<Pid> {
    let mut shell = std::process::Command::new("/bin/sh");
    shell.arg("-ec").arg(&command.script).env_clear().envs(command.env.iter().cloned()).current_dir(&command.directory);
    // Any hook makes this a real fork. A child that borrowed our memory would have our size counted as its peak.
    // SAFETY: the hook does nothing.
    unsafe { shell.pre_exec(|| Ok(())) };
    Ok(Pid::from_child(&shell.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0).spawn()?))
}

fn explain(command: &Command, error: &io::Error) -> String {
    if error.kind() == io::ErrorKind::ArgumentListTooLong {
        "its environment is too large. Read large values from the file $RUNBOARD_INPUT.".into()
    } else if !command.directory.is_dir() {
        format!("its folder {} does not exist.", command.directory.display())
    } else {
        error.to_string()
    }
}

/// Reaps the shell and all below it, stopping them when asked to or when the shell has gone.
fn watch(shell: Pid, grace: Duration, agent: &UnixStream, mut child_ended: &UnixStream) -> io::Result<Ending> {
    let (mut exit, mut left_running, mut stopping) = (None, false, false);
    let (mut terminate_at, mut kill_at, mut usage) = (None, None, Usage::default());
    loop {
        match reap(&mut usage) {
            Ok(Some((pid, status))) => {
                if pid == shell {
                    exit = status.code().map(Exit::Code).or(status.signal().map(Exit::Signal));
                    terminate_at = terminate_at.or((!stopping).then(|| Instant::now() + LINGER));
                }
                continue;
            }
            Ok(None) => {}
            // Without a subreaper, orphans are no children of ours, but most are still in the shell's group.
            Err(Errno::CHILD)
                if !cfg!(target_os = "linux") && rustix::process::test_kill_process_group(shell).is_ok() => {}
            Err(Errno::CHILD) => {
                return Ok(Ending {
                    exit: exit.unwrap_or(Exit::Signal(libc::SIGKILL)),
                    left_running,
                    usage: Some(usage),
                });
            }
            Err(error) => return Err(error.into()),
        }
        let now = Instant::now();
        if terminate_at.take_if(|at| *at <= now).is_some() {
            tree::terminate_all(shell);
            left_running = !stopping;
            kill_at = Some(now + if stopping { grace } else { grace.min(LEFTOVER_GRACE) });
        }
        if kill_at.is_some_and(|at| at <= now) {
            tree::kill_all(shell);
            kill_at = Some(now + KILL_AGAIN);
        }
        let timeout = terminate_at.or(kill_at).and_then(|at| Timespec::try_from(at - now).ok());
        let mut events = [PollFd::new(child_ended, PollFlags::IN), PollFd::new(agent, PollFlags::IN)];
        let watched = if stopping { 1 } else { 2 };
        match poll(&mut events[..watched], timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [signalled, told] = events.map(|event| !event.revents().is_empty());
        if signalled {
            _ = child_ended.read(&mut [0; 256])?;
        }
        // Either a stop, or the agent is gone.
        if told {
            _ = receive(agent);
            stopping = true;
            terminate_at = kill_at.is_none().then(Instant::now);
        }
    }
}

/// Collects a child that has ended, if any has, and adds what it and its own children used.
#[allow(unsafe_code)]
fn reap(usage: &mut Usage) -> Result<Option<(Pid, ExitStatus)>, Errno> {
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and the call writes only to the two places that it is given.
    let (pid, used) = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        (libc::wait4(-1, &mut status, libc::WNOHANG, &mut used), used)
    };
    if pid < 0 {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::CHILD));
    }
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    usage.cpu_ms += (time(used.ru_utime) + time(used.ru_stime)).as_millis() as i64;
    // Linux counts kilobytes, and macOS bytes.
    usage.peak_bytes = usage.peak_bytes.max(used.ru_maxrss * if cfg!(target_os = "macos") { 1 } else { 1024 });
    Ok(Pid::from_raw(pid).map(|pid| (pid, ExitStatus::from_raw(status))))
}
