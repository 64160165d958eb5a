//! Signals work whatever the terminal does, and only a second interrupt ends a running `--exec`.

use rustix::process::{Pid, Signal, test_kill_process};

use super::*;
use crate::nodes::pools;

/// An `--exec` flag whose command notes its process in `began`, and upgrades the node once the file `go` exists.
fn slow_exec(lab: &Lab) -> &'static str {
    pools::upgrading(lab);
    lab.write(
        "slow.sh",
        "echo $$ >> began; until [ -e go ] || [ ! -e slow.sh ]; do sleep 0.1; done; sh upgrade.sh",
    );
    "--exec 'sh slow.sh'"
}

fn wait_for_exec(lab: &Lab) -> Pid {
    let began = wait_until("--exec to run", || lab.lines("began"), |lines| !lines.is_empty());
    Pid::from_raw(began[0].parse().unwrap()).unwrap()
}

fn is_lease_write(request: &Request) -> bool {
    request.is_write() && request.resource() == "leases"
}

/// Two more renewals of the Lease show that the driver has outlived the signals so far.
fn assert_keeps_driving(lab: &Lab, mut is_running: impl FnMut() -> bool) {
    let before = lab.proxy.requests(is_lease_write).len();
    let renewals = || {
        assert!(is_running(), "it ended while --exec ran");
        lab.proxy.requests(is_lease_write).len() - before
    };
    wait_until("the Lease to be renewed", renewals, |count| *count >= 2);
}

/// How the last operation in the journal ended, if it has.
fn last_ending(lab: &Lab) -> Value {
    lab.run("report -o json").done().json()["operations"].items().last().unwrap()["ending"].clone()
}

fn assert_exec_finished_and_was_journaled(lab: &Lab, nodes: usize) {
    assert_eq!(lab.lines("asked").len(), nodes);
    assert_eq!(last_ending(lab), "stopped");
}

/// Lets one eviction through and holds the next. By then the driver has had progress to show, and has blocked on it.
fn hold_second_eviction(lab: &Lab, first: Caught) -> Caught {
    let trap = lab.proxy.trap(Request::is_eviction);
    first.pass();
    trap.wait()
}

fn assert_stops_after_two_evictions(lab: &Lab, agent: &Workload) {
    assert_eq!(wait_until("an outcome", || last_ending(lab), Value::is_string), "stopped");
    agent.rests_at(&[("v1", 3), ("v2", 3)]);
}

#[test]
fn hang_ups_and_one_interrupt_let_exec_finish() {
    let lab = lab!(1);
    let mut driver = lab.spawn(&pools::start(&lab, slow_exec(&lab)));
    wait_for_exec(&lab);
    driver.signal(Signal::HUP);
    driver.says("stopping");
    driver.signal(Signal::HUP);
    driver.signal(Signal::TERM);
    assert_keeps_driving(&lab, || driver.is_running());
    lab.write("go", "");
    driver.finish().halted();
    assert_exec_finished_and_was_journaled(&lab, 1);
}

#[test]
fn closing_a_commands_terminal_lets_exec_finish() {
    let lab = lab!(1);
    let mut command = lab.rollgate(&pools::start(&lab, slow_exec(&lab))).in_terminal(100, 30);
    wait_for_exec(&lab);
    command.close();
    assert_keeps_driving(&lab, || command.is_running());
    command.signal(Signal::HUP);
    assert_keeps_driving(&lab, || command.is_running());
    lab.write("go", "");
    assert_eq!(command.finish(), 4);
    assert_exec_finished_and_was_journaled(&lab, 1);
}

#[test]
fn closing_the_consoles_terminal_lets_exec_finish_and_is_no_panic() {
    let lab = lab!(2);
    lab.run(&pools::start(&lab, &pools::upgrading(&lab))).done();
    let line = format!("nodes -l {} {}", lab.selector(), slow_exec(&lab));
    let mut console = lab.rollgate(&line).in_terminal(120, 36);
    console.sees("a approve").press("a").sees("y confirm").press("y");
    wait_for_exec(&lab);
    console.close();
    assert_keeps_driving(&lab, || console.is_running());
    console.signal(Signal::HUP);
    assert_keeps_driving(&lab, || console.is_running());
    lab.write("go", "");
    // It is 1 if a write failed before the hang-up arrived.
    assert!(matches!(console.finish(), 0 | 1));
    assert_exec_finished_and_was_journaled(&lab, 2);
}

#[test]
fn one_signal_stops_and_ends_a_console_whose_terminal_has_stalled() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    let trap = lab.proxy.trap(Request::is_eviction);
    let mut console = lab.rollgate("ds/agent --width 1").in_terminal(100, 30);
    console.sees("a approve").press("a").sees("y confirm").press("y");
    let first = trap.wait();
    console.stall();
    let second = hold_second_eviction(&lab, first);
    console.signal(Signal::TERM);
    second.pass();
    assert_stops_after_two_evictions(&lab, &agent);
    assert_eq!(console.finish(), 4);
    assert!(!console.is_raw());
}

#[test]
fn one_signal_stops_and_ends_a_command_whose_stderr_is_blocked() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    let trap = lab.proxy.trap(Request::is_eviction);
    let (driver, _unread) = lab.rollgate(&format!("{APPROVE} --width 1")).spawn_with_blocked_stderr();
    let second = hold_second_eviction(&lab, trap.wait());
    driver.signal(Signal::INT);
    second.pass();
    assert_stops_after_two_evictions(&lab, &agent);
    driver.finish().halted();
    lab.rollgate(&format!("{APPROVE} --dry-run")).by(User::Colleague).run().done();
}

#[test]
fn a_command_whose_terminal_has_stalled_goes_on_until_a_signal() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    let trap = lab.proxy.trap(Request::is_eviction);
    let mut command = lab.rollgate(&format!("{APPROVE} --width 1")).in_terminal(100, 30);
    let first = trap.wait();
    command.stall();
    let second = hold_second_eviction(&lab, first);
    command.signal(Signal::HUP);
    second.pass();
    assert_stops_after_two_evictions(&lab, &agent);
    assert_eq!(command.finish(), 4);
}

#[test]
fn a_second_interrupt_ends_exec_and_the_process_while_stderr_is_blocked() {
    let lab = lab!(1);
    let (driver, _unread) = lab.rollgate(&pools::start(&lab, slow_exec(&lab))).spawn_with_blocked_stderr();
    let exec = wait_for_exec(&lab);
    driver.signal(Signal::INT);
    driver.signal(Signal::TERM);
    driver.finish().halted();
    wait_until("--exec to end", || test_kill_process(exec).is_ok(), |exists| !exists);
    assert!(lab.lines("asked").is_empty());
}

#[test]
fn a_signal_while_the_lease_is_being_taken_changes_nothing() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    let trap = lab.proxy.trap(is_lease_write);
    let mut driver = lab.spawn(START);
    let lease = driver.runs_into(&trap);
    driver.signal(Signal::TERM);
    driver.says("stopping");
    lease.pass();
    driver.finish().halted().says("nothing was changed");
    assert_eq!(agent.settings(), before);
    lab.rollgate(START).by(User::Colleague).run().done();
}
