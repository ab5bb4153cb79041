//! Keeps a line that every request of a flood would log from filling the disk.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const LINES: u32 = 10;
const PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct LogThrottle(Mutex<Period>);

#[derive(Default)]
struct Period {
    began_at: Option<Instant>,
    lines: u32,
}

impl LogThrottle {
    pub fn allows(&self) -> bool {
        let mut period = self.0.lock();
        if period
            .began_at
            .is_none_or(|began_at| began_at.elapsed() >= PERIOD)
        {
            *period = Period {
                began_at: Some(Instant::now()),
                lines: 0,
            };
        }
        period.lines = period.lines.saturating_add(1);
        period.lines <= LINES
    }
}
