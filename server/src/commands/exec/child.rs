//! The command itself. Its input, output, signals and exit pass through.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use model::log::Stream;
use runner::keeper::Exit;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

type Observer<'a> = &'a (dyn Fn(Stream, &[u8]) + Sync);

pub fn run(arguments: &[OsString], id: &str, observe: Observer) -> io::Result<Exit> {
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let mut command = Command::new(&arguments[0]);
    // The command's own output goes to the log, so it must not be able to print the token by accident.
    command.args(&arguments[1..]).env_remove("RUNBOARD_TOKEN").env(super::cancel::MARK, id);
    let (out_pipe, out_end) = io::pipe()?;
    let mut pipes = vec![(Stream::Stdout, out_pipe, stdout.as_fd())];
    // Two pipes would lose the order of lines that end up in one place, as with `2>&1`.
    if same_file(stdout.as_fd(), stderr.as_fd()) {
        command.stderr(out_end.try_clone()?);
    } else {
        let (err_pipe, err_end) = io::pipe()?;
        pipes.push((Stream::Stderr, err_pipe, stderr.as_fd()));
        command.stderr(err_end);
    }
    command.stdout(out_end);

    let forwarded =
        [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM].into_iter().filter(|signal| !is_ignored(*signal));
    let mut signals = SignalsInfo::<WithOrigin>::new(forwarded)?;
    let spawned = command.spawn();
    drop(command);
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => {
            let program = arguments[0].to_string_lossy();
            let is_for_shell = program == "cd" || program.contains(['=', ' ']);
            // Its value may be a secret.
            let program = program.split_inclusive(['=', ' ']).next().unwrap_or_default();
            let advice = if is_for_shell { ". A line of shell goes in sh -c '...'" } else { "" };
            let message = format!("runboard: {program}: {error}{advice}\n");
            eprint!("{message}");
            observe(Stream::Stderr, message.as_bytes());
            return Ok(Exit::Code(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }));
        }
    };

    let (pid, stop_forwarding, (exited, announce_exit)) = (Pid::from_child(&child), signals.handle(), io::pipe()?);
    let status = std::thread::scope(|scope| {
        scope.spawn(move || {
            // What a terminal sends has no sending process, and has reached the command directly.
            let sent = signals.forever().filter(|origin| origin.process.is_some() || origin.signal == SIGALRM);
            sent.filter_map(|origin| Signal::from_named_raw(origin.signal))
                .for_each(|signal| _ = kill_process(pid, signal));
        });
        for (stream, pipe, destination) in pipes {
            let exited = &exited;
            // On an error the pipe closes, so the command meets the broken pipe that it would have met alone.
            scope.spawn(move || _ = relay(pipe, destination, exited, |bytes| observe(stream, bytes)));
        }
        let status = child.wait();
        stop_forwarding.close();
        drop(announce_exit);
        status
    })?;
    Ok(status.code().map(Exit::Code).or(status.signal().map(Exit::Signal)).unwrap_or(Exit::Code(1)))
}

fn same_file(a: BorrowedFd, b: BorrowedFd) -> bool {
    let [a, b] = [a, b].map(|file| rustix::fs::fstat(file).ok().map(|stat| (stat.st_dev, stat.st_ino)));
    a.is_some() && a == b
}

/// As under `nohup`. Handling such a signal would stop the command from inheriting that.
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only writes to it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

fn relay(
    mut pipe: PipeReader,
    destination: BorrowedFd,
    exited: &PipeReader,
    observe: impl Fn(&[u8]),
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    let mut copy = |pipe: &mut PipeReader| -> io::Result<usize> {
        let length = pipe.read(&mut buffer)?;
        observe(&buffer[..length]);
        write_all(destination, &buffer[..length]).map(|()| length)
    };
    loop {
        let mut events = [PollFd::new(&pipe, PollFlags::IN), PollFd::new(exited, PollFlags::IN)];
        retry_on_intr(|| poll(&mut events, None))?;
        if !events[1].revents().is_empty() {
            break;
        }
        if copy(&mut pipe)? == 0 {
            return Ok(());
        }
    }
    let mut left = rustix::io::ioctl_fionread(&pipe)?;
    while left > 0 {
        left = left.saturating_sub(copy(&mut pipe)? as u64);
    }
    let mut events = [PollFd::new(&pipe, PollFlags::IN)];
    poll(&mut events, Some(&Timespec::default()))?;
    if events[0].revents().contains(PollFlags::HUP) {
        while copy(&mut pipe)? > 0 {}
        return Ok(());
    }
    // Something that the command left running still writes here. It must neither hold us up nor lose its output.
    Command::new("/bin/cat")
        .env_clear()
        .stdin(pipe)
        .stdout(destination.try_clone_to_owned()?)
        .stderr(Stdio::null())
        .spawn()
        .map(drop)
}

fn write_all(destination: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry_on_intr(|| rustix::io::write(destination, bytes)) {
            Err(Errno::AGAIN) => _ = retry_on_intr(|| poll(&mut [PollFd::new(&destination, PollFlags::OUT)], None))?,
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}
