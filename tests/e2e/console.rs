//! The console, in a terminal.

use rustix::process::Signal;
use vt100::{Color, MouseProtocolMode};

use crate::harness::*;

const SOAK_BRIEFLY: &str = "version = 1\nsoak = \"1s\"\n";
const BACKSPACE: &str = "\x7f";

fn configure(lab: &Lab, file: &str, text: &str) {
    let path = lab.home(User::Operator).join(".config/rollgate").join(file);
    std::fs::create_dir_all(path.parent().expect("a folder")).expect("a config folder");
    std::fs::write(path, text).expect("a config file");
}

/// Opens the start dialog, changes the image's tag from v1, and confirms.
fn start(console: &Console, tag: &str) {
    console.sees("s start").press("s").sees("tab fields").press(key::TAB).sees("enter done");
    console.press(&format!("{BACKSPACE}{BACKSPACE}{tag}")).sees(&format!("→ agent:{tag}"));
    console.press(key::ENTER).sees("y confirm").press("y");
}

fn is_restored(console: &Console) -> bool {
    let screen = console.screen();
    let modes = [screen.alternate_screen(), screen.hide_cursor(), screen.bracketed_paste()];
    modes == [false; 3] && screen.mouse_protocol_mode() == MouseProtocolMode::None
}

#[test]
fn a_good_image_goes_through_canary_and_approval_by_keys() {
    let lab = lab!(5);
    let agent = lab.daemon_set("agent").create();
    let (before, history) = (agent.settings(), agent.follow_pods());
    configure(&lab, "config.toml", SOAK_BRIEFLY);
    let mut console = lab.rollgate("ds/agent").in_terminal(100, 30);
    start(&console, "v2");
    console.sees("1/5").sees("healthy").sees("a approve");
    eventually("the bell", || console.received().contains(&7).then_some(()).ok_or_else(|| console.text()));

    console.press("a").sees("y confirm").sees(&lab.proxy.url());
    console.press("\r\x1b[200~y\x1b[201~\t").sees("enter done");
    agent.rests_at(&[("v1", 4), ("v2", 1)]);
    console.press(key::ENTER).sees("y confirm").press("y").sees("5/5").sees("s start");
    agent.settles_on("v2", 5);
    assert_eq!((agent.settings(), history.fewest_ready()), (before, 4));

    console.press(key::CTRL_C);
    assert_eq!(console.finish(), 0);
    assert!(is_restored(&console));
}

#[test]
fn a_bad_image_hurts_one_node_and_one_key_undoes_it() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    let (before, history) = (agent.settings(), agent.follow_pods());
    let console = lab.rollgate("ds/agent").in_terminal(80, 24);
    start(&console, "crash");
    console.sees("✗ failed").sees("CrashLoopBackOff").sees("Press U to abort");
    console
        .press("a")
        .sees("Refused")
        .press("y")
        .press(key::TAB)
        .sees("enter done")
        .press(key::ESC)
        .sees("U abort");
    console.press("U").sees("y confirm").press("y").sees("Complete");
    agent.settles_on("v1", 4);
    assert_eq!((agent.settings(), history.fewest_ready()), (before, 3));
}

#[test]
fn x_acts_on_what_is_still_marked_and_on_the_unit_under_the_cursor() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    configure(&lab, "config.toml", SOAK_BRIEFLY);
    lab.run(&format!("start ds/agent --image main=agent:v2 --on {} --yes", lab.node(0))).done();
    let console = lab.rollgate("ds/agent").in_terminal(160, 40);
    console.sees("● live").press("j j j G").sees("3 marked").sees(&format!("▸  {}", lab.node(5)));

    lab.api.delete(&format!("/api/v1/nodes/{}", lab.node(1)));
    lab.api.delete(&lab.pod_path(agent.pod_on(&lab.node(2))["metadata"]["name"].as_str().expect("a name")));
    console.sees("1 marked").sees("2/5").sees(&format!("▸  {}", lab.node(5)));
    console.press("x").sees("y confirm").press("y").sees("3/5").sees("a approve");
    console.press("x").sees("y confirm").press("y").sees("4/5").sees("a approve");
    assert_eq!(agent.nodes_with("v2"), [0, 2, 3, 5].map(|index| lab.node(index)));
}

#[test]
fn marked_nodes_are_drained_within_their_budget_and_uncordoned_by_keys() {
    let lab = lab!(4);
    let web = lab.deployment("web", 4).spread().create();
    web.budget("web-budget", json!({"maxUnavailable": 1}));
    let (picked, history) = ([0, 1].map(|index| lab.node(index)), web.follow_pods());
    let console = lab.rollgate(&format!("nodes -l {}", lab.selector())).in_terminal(120, 36);
    console.sees("● live").sees("web-budget").press(" j ").sees("2 marked").sees("will wait");
    console.press("D").sees("y confirm").sees(&picked.join(", ")).sees(&lab.proxy.url());
    lab.proxy.assert_no_changes();

    let eviction = lab.proxy.trap(Request::is_eviction);
    console.press("y");
    let eviction = eviction.wait();
    console.until("the second node alone to be queued", |text| {
        text.contains("queued 1") && !text.contains("queued 2")
    });
    eviction.pass();
    console.sees("drained").sees("D drain");
    assert!(web.nodes_with("v1").iter().all(|node| !picked.contains(node)));
    assert_eq!((lab.cordoned(), history.fewest_ready()), (picked.to_vec(), 3));
    assert!(lab.proxy.requests(Request::is_removal).iter().all(|removal| removal.is_eviction()));

    console.press(&format!("/{}", picked[0])).press(key::ENTER).sees("1 of 4").sees("u uncordon");
    console.press("u").sees("y confirm").press("y");
    wait_until("one cordon lifted", || lab.cordoned(), |cordoned| *cordoned == picked[1..]);
}

#[test]
fn holding_stops_the_consoles_own_drain() {
    let lab = lab!(3);
    lab.deployment("web", 3).spread().create();
    lab.proxy.inject(Fault::status(429, "Too many requests"), usize::MAX, Request::is_eviction);
    let console = lab.rollgate(&format!("nodes -l {}", lab.selector())).in_terminal(160, 36);
    console.sees("● live").sees("D drain").press(" j D").sees("y confirm").press("y");
    console.sees("rate limit").press("p");
    console.sees("Stopped; the same command resumes it").sees("stay cordoned").sees("D drain");
    assert_eq!(lab.cordoned(), [lab.node(0), lab.node(1)]);
}

#[test]
fn a_white_terminal_keeps_its_text_colour_and_survives_one_cell_and_korean() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create().get();
    let message = "\x1b]0;title\x07노드에서 파드를 시작할 수 없습니다 ".repeat(8);
    let about = json!({"kind": "DaemonSet", "namespace": lab.namespace, "name": "agent", "uid": agent["metadata"]["uid"]});
    let event =
        json!({"metadata": {"name": "odd"}, "involvedObject": about, "reason": "Odd", "message": message});
    lab.api.create(&lab.path("v1", "events"), event);
    let (mut config, context) =
        (lab.kubeconfig(User::Operator), "운영-클러스터-서울-첫번째-리전-관리자-계정-이름");
    (config["contexts"][0]["name"], config["current-context"]) = (context.into(), context.into());
    let config = lab.write("korean.json", config.to_string());
    let rollgate = lab.rollgate("ds/agent").env("KUBECONFIG", config).env("COLORTERM", "truecolor");
    let console = rollgate.env("LAB_BACKGROUND", "ffff/ffff/ffff").in_terminal(81, 24);
    console.sees("운영").sees("● live").press("e").sees("파드를");

    let screen = console.screen();
    let colours: Vec<_> = (0..81)
        .filter_map(|column| screen.cell(0, column))
        .map(|cell| (cell.fgcolor(), cell.bgcolor()))
        .collect();
    let dark_or_own =
        |ink| matches!(ink, Color::Default) || matches!(ink, Color::Rgb(r, g, _) if r.max(g) < 0x90);
    assert!(
        colours.iter().all(|(ink, behind)| dark_or_own(*ink) && *behind == Color::Default),
        "{colours:?}"
    );
    assert!(!console.received().windows(4).any(|bytes| bytes == b"\x1b]0;"));

    console.resize(1, 1).until("one cell", |text| text.chars().count() <= 1);
    console.resize(30, 6).sees("too small").resize(100, 30).sees("● live").sees("2/2");
}

#[test]
fn a_key_at_the_demos_first_paint_opens_the_rollout_that_the_guide_names() {
    let lab = lab!(0);
    let console = lab.rollgate("demo").in_terminal(100, 30);
    console.sees("rollgate").press(key::ENTER).sees("One node is new");
}

#[test]
fn every_signal_that_ends_it_restores_the_terminal() {
    let lab = lab!(0);
    for signal in [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT] {
        let mut console = lab.rollgate("").in_terminal(80, 24);
        console.sees("rollgate");
        assert!(!is_restored(&console));
        console.signal(signal);
        console.finish();
        assert!(is_restored(&console), "{signal:?}");
    }
}

#[test]
fn quitting_mid_rollout_asks_and_leaves_the_gate_closed_and_free_to_take() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    lab.run("start ds/agent --image main=agent:v2 --soak 1s --yes").done();
    let trap = lab.proxy.trap(Request::is_eviction);
    let mut console = lab.rollgate("ds/agent").in_terminal(100, 30);
    console.sees("a approve").press("a").sees("y confirm").press("y");
    let eviction = trap.wait();
    console.sees("p hold").press(key::CTRL_C).sees("Quit?").press("y");
    eventually("the terminal back", || is_restored(&console).then_some(()).ok_or_else(|| console.text()));
    eviction.pass();
    assert_eq!(console.finish(), 0);
    assert!(console.text().contains("Stopped the approve"), "{}", console.text());
    agent.rests_at(&[("v1", 2), ("v2", 2)]);
    lab.rollgate("approve ds/agent --yes").by(User::Colleague).run().done();
}

#[test]
fn a_bad_theme_or_no_terminal_is_explained_before_anything_is_drawn() {
    let lab = lab!(0);
    configure(&lab, "themes/mine.toml", "version = 1\n[colors]\ndangr = \"red\"\n");
    lab.run("--theme mine").exits(1).says("mine.toml, line 3").says("dangr");
    lab.run("").exits(1).says("rollgate status");
}

#[test]
fn another_context_brings_its_own_objects_and_takes_the_writes() {
    let (first, second) = (lab!(1), lab!(2));
    first.daemon_set("shipper").create();
    let agent = second.daemon_set("agent").create();
    let mut both = first.kubeconfig(User::Operator);
    let mut other = second.kubeconfig(User::Colleague);
    other["contexts"][0]["context"] =
        json!({"cluster": "other", "user": "other", "namespace": second.namespace});
    for list in ["clusters", "users", "contexts"] {
        other[list][0]["name"] = json!("other");
        both[list] = json!([both[list][0], other[list][0]]);
    }
    configure(&first, "config.toml", SOAK_BRIEFLY);
    let kubeconfig = first.write("both.json", both.to_string());
    let console = first.rollgate("").env("KUBECONFIG", kubeconfig).in_terminal(100, 30);
    console.sees("shipper").press(":ctx other\r").sees(&format!("other › {}", second.namespace));
    console.sees("agent").no_longer_sees("shipper").press(":ds agent\r");
    start(&console, "v2");
    console.sees("a approve");
    agent.rests_at(&[("v1", 1), ("v2", 1)]);
    first.proxy.assert_no_writes();
    assert!(second.proxy.requests(Request::is_write).iter().all(|write| write.user() == "colleague"));
}
