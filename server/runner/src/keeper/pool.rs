//! The agent's side: keepers are started when needed and used again, so a step costs one small spawn.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Stdio;

use parking_lot::Mutex;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;

use super::{ARGUMENT, Command, Ending, Request};

#[derive(Default)]
pub(crate) struct Keepers {
    idle: Mutex<Vec<Keeper>>,
}

/// Dropping it closes the socket, at which the keeper stops its step and exits.
pub(crate) struct Keeper {
    socket: UnixStream,
    _process: tokio::process::Child,
}

impl Keepers {
    pub async fn start(&self, command: &Command, output: [OwnedFd; 2]) -> io::Result<Keeper> {
        let (request, output) = (Request::Start(command), output.each_ref().map(AsFd::as_fd));
        // An idle keeper may have been killed.
        while let Some(mut keeper) = { self.idle.lock().pop() } {
            if keeper.send(&request, &output).await.is_ok() {
                return Ok(keeper);
            }
        }
        let mut keeper = Keeper::spawn()?;
        keeper.send(&request, &output).await?;
        Ok(keeper)
    }

    pub fn take_back(&self, keeper: Keeper) {
        self.idle.lock().push(keeper);
    }

    pub fn dismiss_spare(&self) {
        self.idle.lock().truncate(1);
    }
}

impl Keeper {
    fn spawn() -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        // On Linux this still names the running program after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = tokio::process::Command::new(program);
        command.arg0("runboard").arg(ARGUMENT).env_clear().stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        Ok(Self { socket: UnixStream::from_std(ours)?, _process: command.spawn()? })
    }

    async fn send(&mut self, request: &Request<&Command>, files: &[BorrowedFd<'_>]) -> io::Result<()> {
        let body = serde_json::to_vec(request)?;
        let frame = [&(body.len() as u32).to_le_bytes()[..], &body].concat();
        let send_with_files = || {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if !files.is_empty() {
                control.push(SendAncillaryMessage::ScmRights(files));
            }
            Ok(sendmsg(&self.socket, &[IoSlice::new(&frame)], &mut control, SendFlags::empty())?)
        };
        let sent = self.socket.async_io(Interest::WRITABLE, send_with_files).await?;
        self.socket.write_all(&frame[sent..]).await
    }

    /// Waits until the step's processes are gone. If `interruption` comes first, they are stopped.
    pub async fn wait(&mut self, interruption: impl Future<Output = ()>) -> io::Result<Ending> {
        let (mut reply, mut stopping) = (Vec::new(), false);
        tokio::pin!(interruption);
        while !reply.ends_with(b"\n") {
            tokio::select! {
                biased;
                read = self.socket.read_buf(&mut reply) => if read? == 0 {
                    return Err(io::Error::other("the process that watched over it was killed"));
                },
                () = &mut interruption, if !stopping => {
                    stopping = true;
                    self.send(&Request::Stop, &[]).await?;
                }
            }
        }
        Ok(serde_json::from_slice(&reply)?)
    }
}
