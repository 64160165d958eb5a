//! A write's way to the API server and back. It may be slow, fail, lose its reply, or outlive its process.

use jiff::Timestamp;

use super::{Event, Schedule};
use crate::simulation::{
    api::{self, Call, Reply},
    census::Census,
    cluster::Actor,
    faults::Sequel,
    millis, pick,
    planner::{self, Permit},
    promises::{Breach, Landing},
    seconds,
    transcript::describe,
};

pub struct InFlight {
    process: usize,
    permit: Permit,
    call: Call,
    seen_until: Timestamp,
}

impl Schedule {
    pub(super) fn send(&mut self, number: usize, permits: Vec<Permit>) -> Result<(), Breach> {
        for permit in permits {
            let Some(process) = self.running.iter_mut().find(|process| process.number == number) else {
                break;
            };
            let call = planner::call(&permit);
            if process.watches.is_stale() {
                return Err(format!("{} was decided on stale data", describe(&call)));
            }
            if let Call::Exec { node } = &call {
                process.upgrading.push(node.clone());
            }
            process.writes_to_live = process.writes_to_live.map(|writes| writes - 1);
            let is_last = process.writes_to_live == Some(0);
            let seen_until = process.watches.complete_until(&self.cluster);
            let delay =
                if self.is_unlucky(6) { millis(pick(&mut self.rng, &[300, 1500])) } else { millis(0) };
            self.after(delay, Event::Arrives(InFlight { process: number, permit, call, seen_until }));
            if is_last {
                self.kill(number, "is killed as it sends a write");
            }
        }
        Ok(())
    }

    pub(super) fn arrive(&mut self, write: InFlight) -> Result<(), Breach> {
        let command = self.promises.command(write.process);
        let (user, workload) = (command.user, command.workload);
        let is_local = matches!(write.call, Call::Exec { .. } | Call::Check);
        if !is_local && self.is_unlucky(25) {
            self.note(user, format!("{} gets a 503", describe(&write.call)));
            self.count("fault ServerError".into());
            self.after(millis(100), Event::Answered(write, None));
            return Ok(());
        }
        let before = Census::take(self.cluster.world(), workload);
        let log_before = self.cluster.log.len();
        let mut reply = api::send(&mut self.cluster, Actor::Rollgate(write.process), &write.call);
        let mut delay = millis(0);
        if let Call::Exec { node } = &write.call {
            self.note(user, format!("runs --exec on {node}"));
            (reply, delay) = self.run_exec(node);
        }
        if matches!(reply, Reply::Done | Reply::CommandFailed) {
            let InFlight { process, seen_until, .. } = write;
            let (call, cluster) = (&write.call, &self.cluster);
            self.promises.after_write(&Landing {
                process,
                call,
                seen_until,
                before: &before,
                log_before,
                cluster,
            })?;
        }
        if !is_local && self.is_unlucky(12) {
            self.note(user, format!("the reply to {} is lost", describe(&write.call)));
            self.count("fault LostReply".into());
            self.after(seconds(2), Event::Answered(write, None));
        } else {
            self.after(delay, Event::Answered(write, Some(reply)));
        }
        Ok(())
    }

    /// The operator's command upgrades the node and sets off a reboot, or fails. It outlives a kill.
    fn run_exec(&mut self, node: &str) -> (Reply, jiff::SignedDuration) {
        let duration = seconds(self.rng.i64(1..8));
        if self.is_unlucky(8) {
            self.count("fault ExecFails".into());
            return (Reply::CommandFailed, duration);
        }
        self.after(duration, Event::Sequel(Sequel::NodeShutsDown(node.into())));
        self.after(duration + seconds(2), Event::Sequel(Sequel::NodeBootsUpgraded(node.into())));
        (Reply::Done, duration)
    }

    pub(super) fn answer(&mut self, write: &InFlight, reply: Option<Reply>) {
        let now = self.cluster.now();
        let reply = reply.unwrap_or_else(|| api::read_back(self.cluster.world(), &write.call));
        let Some(process) = self.process(write.process) else { return };
        if let Call::Exec { node } = &write.call {
            process.upgrading.retain(|other| other != node);
        }
        process.operation.as_mut().unwrap().answer(&write.permit, &reply, now);
        process.wake_up(now);
    }
}
