//! A release as a playbook's step.

use super::{HELM_3, HELM_4, Shop};
use crate::playbooks::{FILE, states, write};

fn a_release_is_done_only_with_this_chart_and_these_values(shop: &Shop, flags: &str) {
    let run = |line: &str| shop.run(&format!("{line} -f {FILE}")).never_says("second-password");
    let step = |mode: &str| {
        shop.lab.write("plans/values.yaml", format!("{{tag: v2, mode: {mode}}}"));
        write(
            shop.lab,
            &format!(
                "- {{target: helm/shop, helm: [../chart, -f, values.yaml, --set, login=second-password{flags}], soak: 1s, width: 100%}}"
            ),
        );
        states(run("status -o json"))
    };
    assert_eq!(step("tunnel"), ["pending"]);
    run("start --yes").done();
    shop.rests_at_canaries("v2");
    assert_eq!(step("tunnel"), ["awaiting-approval"]);
    run("approve --yes").done().says("every step");
    shop.settles_on("v2");
    assert_eq!([step("tunnel"), step("native")], [["done"], ["pending"]]);
    run("start --yes").done();
    assert_eq!((step("native"), shop.mode()), (vec!["done".to_owned()], "native".into()));
    run("abort --yes").done().says("helm rollback shop N");
    run("report").done().says("start");
    shop.web.set_tag("v1");
    assert_eq!(step("native"), ["pending"]);
}

#[test]
fn with_helm_3_and_reused_values() {
    a_release_is_done_only_with_this_chart_and_these_values(
        &Shop::install(&lab!(2), HELM_3),
        ", --reuse-values",
    );
}

#[test]
fn with_helm_4() {
    a_release_is_done_only_with_this_chart_and_these_values(&Shop::install(&lab!(2), HELM_4), "");
}
