//! A TCP proxy that makes a server far away.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

pub const ONE_WAY: Duration = Duration::from_millis(150);

/// Returns its address. It lives as long as the process.
pub fn in_front_of(server: SocketAddr) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        listener.incoming().try_for_each(|client| {
            let (client, server) = (client?, TcpStream::connect(server)?);
            // Loopback has skipped the round trip of TCP's handshake.
            carry(client.try_clone()?, server.try_clone()?, Instant::now() + 2 * ONE_WAY)?;
            carry(server, client, Instant::now())
        })
    });
    Ok(address)
}

fn carry(mut from: TcpStream, mut to: TcpStream, opens: Instant) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (wire, arrivals) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = wire.send((Instant::now().max(opens) + ONE_WAY, buffer[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in arrivals {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
