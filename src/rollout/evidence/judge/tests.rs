use super::{Judgment::*, Reason::*, *};

const RULE: Rule = Rule {
    worse: Direction::Higher,
    tolerance: 1.5,
    warm_up: 60,
    step: 15,
    soak: 600,
    range: 0,
    history: 41,
};
const NAN: f64 = f64::NAN;

fn flat(level: f64) -> Vec<f64> {
    vec![level; RULE.history]
}

fn shaped(value: impl Fn(f64) -> f64) -> Vec<f64> {
    (0..RULE.history).map(|at| value(at as f64)).collect()
}

fn ending(rest: f64, last: &[f64]) -> Vec<f64> {
    [&flat(rest)[last.len()..], last].concat()
}

/// Twenty pods within 10% of that level.
fn fleet(level: f64) -> Vec<Vec<f64>> {
    (0..20).map(|pod| flat(level * (0.9 + f64::from(pod) * 0.01))).collect()
}

fn compared(rule: Rule, age: i64, new: &[Vec<f64>], old: &[Vec<f64>]) -> Comparison {
    let [new, old] = [(new, age), (old, 86_400)]
        .map(|(pods, age)| Vec::from_iter(pods.iter().map(|values| Track { age, values })));
    compare(&rule, &new, &old, 1)
}

fn soaked(new: Vec<f64>, old: &[Vec<f64>]) -> Judgment {
    compared(RULE, 600, &[new], old).judgment
}

#[test]
fn a_level_is_fine_unclear_or_worse() {
    let judged = [0.0, 0.5, 1.2, 1.4, 2.0].map(|level| soaked(flat(level), &fleet(1.0)));
    assert_eq!(judged, [Fine, Fine, Fine, Worse, Worse]);
    let in_mid_soak = compared(RULE, 300, &[flat(1.4)], &fleet(1.0));
    assert_eq!(in_mid_soak.judgment, Unclear(Close(Some(6))));
    assert_eq!(compared(RULE, 300, &vec![flat(1.4); 6], &fleet(1.0)).judgment, Fine, "the advice holds");
}

#[test]
fn a_wider_tolerance_lets_what_is_within_it_pass() {
    let judged =
        [2.5, 4.0].map(|level| compared(Rule { tolerance: 3.0, ..RULE }, 600, &[flat(level)], &fleet(1.0)));
    assert_eq!(judged.map(|it| it.judgment), [Fine, Worse]);
}

#[test]
fn lower_can_be_the_worse_direction() {
    let served = |new, old| {
        compared(Rule { worse: Direction::Lower, ..RULE }, 600, &[flat(new)], &fleet(old)).judgment
    };
    assert_eq!([served(0.0, 1.0), served(0.4, 1.0), served(3.0, 1.0)], [Worse, Worse, Fine]);
    assert_eq!(served(0.0, 0.0), Unclear(Idle));
}

#[test]
fn the_warm_up_is_left_out_and_a_first_sign_is_confirmed_before_it_fails() {
    let at = |age| compared(RULE, age, &[flat(3.0)], &fleet(1.0)).judgment;
    assert_eq!(
        [at(0), at(104), at(105), at(165)],
        [Unclear(TooEarly(105)), Unclear(TooEarly(1)), Unclear(Unconfirmed), Worse]
    );
    assert_eq!(compared(RULE, 105, &[ending(50.0, &[1.0; 4])], &fleet(1.0)).judgment, Fine);
    assert_eq!(compared(Rule { soak: 120, ..RULE }, 106, &[flat(3.0)], &fleet(1.0)).judgment, Worse);
}

#[test]
fn what_still_moves_towards_the_old_pods_is_unclear_and_what_moves_away_is_worse() {
    assert_eq!(soaked(shaped(|at| 6.0 - at / 10.0), &fleet(1.0)), Unclear(Recovering));
    assert_eq!(soaked(shaped(|at| 2.0 + at / 10.0), &fleet(1.0)), Worse);
    let everyone_falls = vec![shaped(|at| 2.0 - at / 30.0); 20];
    assert_eq!(soaked(shaped(|at| 6.0 - at / 10.0), &everyone_falls), Worse);
}

#[test]
fn what_is_missing_or_meaningless_never_passes() {
    assert_eq!(soaked(flat(NAN), &fleet(1.0)), NoData);
    assert_eq!(soaked(ending(1.0, &[NAN; 4]), &fleet(1.0)), NoData, "it has stopped reporting");
    assert_eq!(soaked(ending(NAN, &[1.0; 2]), &fleet(1.0)), NoData);
    assert_eq!(soaked(flat(1.0), &fleet(NAN)), Unclear(FewOld(0)));
    assert_eq!(soaked(flat(1.0), &fleet(1.0)[..1]), Unclear(FewOld(1)));
    assert_eq!(soaked(flat(-1.0), &fleet(1.0)), Unclear(Negative));
    assert_eq!(soaked(shaped(|at| at), &vec![shaped(|at| 9000.0 + at); 5]), Unclear(Counter));
    assert_eq!(compared(RULE, 600, &[flat(1.0), flat(NAN)], &fleet(1.0)).judgment, NoData);
    assert_eq!(compared(RULE, 600, &[], &fleet(1.0)).judgment, NoData);
}

#[test]
fn errors_where_the_old_pods_have_none_are_worse_once_they_persist() {
    let none = fleet(0.0);
    let judged = [flat(0.0), ending(0.0, &[0.1; 4]), flat(0.1)].map(|new| soaked(new, &none));
    assert_eq!(judged, [Fine, Unclear(Rare), Worse]);
    let a_few = [vec![flat(0.1); 3], vec![flat(0.0); 17]].concat();
    assert_eq!(soaked(flat(0.0), &a_few), Fine);
}

#[test]
fn one_bad_pod_does_not_hide_among_good_ones() {
    let among = |level| compared(RULE, 600, &[vec![flat(1.0); 9], vec![flat(level)]].concat(), &fleet(1.0));
    let Comparison { judgment, worst, new, .. } = among(3.0);
    assert_eq!((judgment, worst, new), (Worse, Some(9), Some(3.0)));
    assert_eq!(among(1.6).judgment, Unclear(StandsOut));
}

#[test]
fn a_source_with_no_history_is_judged_on_its_one_sample() {
    let old: Vec<_> = fleet(1.0).into_iter().map(|values| values[..1].to_vec()).collect();
    let judged =
        [1.0, 3.0].map(|level| compared(Rule { history: 1, ..RULE }, 600, &[vec![level]], &old).judgment);
    assert_eq!(judged, [Fine, Worse]);
}

#[test]
fn no_values_make_it_panic_and_none_that_are_missing_pass() {
    const VALUES: [f64; 8] = [NAN, 0.0, -1.0, 1.0, 1.1, 1e-320, f64::MAX, f64::MIN];
    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (history, pods) = (rng.usize(1..12), [rng.usize(0..4), rng.usize(0..4)]);
        let [new, old] = pods.map(|count| {
            let mut pod = |_| {
                let choices = &VALUES[..rng.usize(1..=VALUES.len())];
                Vec::from_iter((0..history).map(|_| choices[rng.usize(..choices.len())]))
            };
            Vec::from_iter((0..count).map(&mut pod))
        });
        let found = compared(Rule { history, ..RULE }, rng.i64(-100..1000), &new, &old);
        let is_silent = new.iter().any(|values| values.iter().all(|value| value.is_nan()));
        assert!(!(is_silent && found.judgment == Fine), "seed {seed}");
        assert!(found.new.iter().chain(&found.old).all(|value| value.is_finite()), "seed {seed}");
    }
}

#[test]
fn one_error_in_a_long_range_fails_no_canary() {
    let one_error = [vec![0.0; 21], vec![0.001; 20]].concat();
    let judged =
        |range| compared(Rule { range, ..RULE }, 600, std::slice::from_ref(&one_error), &fleet(0.0)).judgment;
    assert_eq!([60, 300].map(judged), [Worse, Unclear(Reason::Rare)]);
}
