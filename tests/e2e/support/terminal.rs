//! A command on a real pseudo-terminal.

use super::{Started, eventually};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub struct Terminal {
    master: File,
    pub process: Started,
    screen: Vec<u8>,
}

impl Terminal {
    pub const ROWS: u16 = 60;
    pub const COLUMNS: u16 = 120;

    pub fn start(command: &mut Command) -> Self {
        let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
        let master = File::options()
            .read(true)
            .write(true)
            .custom_flags(flags)
            .open("/dev/ptmx")
            .unwrap();
        let fd = std::os::fd::AsRawFd::as_raw_fd(&master);
        // SAFETY: plain system calls on a descriptor that is open; the new one is ours alone.
        let slave = unsafe {
            assert_eq!(libc::unlockpt(fd), 0);
            let size = libc::winsize {
                ws_row: Self::ROWS,
                ws_col: Self::COLUMNS,
                ws_xpixel: 0,
                ws_ypixel: 0,
            };
            assert_eq!(libc::ioctl(fd, libc::TIOCSWINSZ, &size), 0);
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            });
            File::from_raw_fd(libc::ioctl(
                fd,
                libc::TIOCGPTPEER,
                libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC,
            ))
        };
        command
            .stdin(slave.try_clone().unwrap())
            .stdout(slave.try_clone().unwrap())
            .stderr(slave);
        Self {
            master,
            process: Started(command.spawn().unwrap()),
            screen: vec![],
        }
    }

    pub fn screen(&mut self) -> String {
        let _ = self.master.read_to_end(&mut self.screen);
        String::from_utf8_lossy(&self.screen).replace("\r\n", "\n")
    }

    /// Waits for question `number`, from 1, and types.
    pub fn answer(&mut self, number: usize, keys: &str) {
        eventually(|| {
            let screen = self.screen();
            let asked = screen
                .lines()
                .filter(|line| line.starts_with("Run "))
                .count();
            (asked == number && screen.ends_with("[y/N] ")).then_some(())
        });
        self.press(keys);
    }

    pub fn wait_for(&mut self, text: &str) {
        eventually(|| self.screen().contains(text).then_some(()));
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn exits(mut self, status: i32) -> String {
        let ended = eventually(|| {
            self.screen();
            self.process.0.try_wait().unwrap()
        });
        assert_eq!(ended.code(), Some(status), "{}", self.screen());
        self.screen()
    }
}
