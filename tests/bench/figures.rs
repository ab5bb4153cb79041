//! The figures of each run, and their medians. A ratio is taken within a run, because machines drift.

use serde_json::json;

#[derive(Default)]
pub struct Run(Vec<(String, f64)>);

impl Run {
    pub fn note(&mut self, measure: &str, value: f64) -> f64 {
        eprintln!("  {measure}: {value:.2}");
        self.0.push((measure.to_owned(), value));
        value
    }
}

pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values
        .get(values.len() * percent / 100)
        .copied()
        .unwrap_or(f64::NAN)
}

pub fn print(runs: &[Run], as_json: bool) {
    let mut rows = Vec::new();
    for (place, (measure, _)) in runs.first().iter().flat_map(|run| &run.0).enumerate() {
        let values: Vec<f64> = runs.iter().map(|run| run.0[place].1).collect();
        rows.push((measure, percentile(&mut values.clone(), 50), values));
    }
    if as_json {
        let rows = rows.iter().map(
            |(measure, median, runs)| json!({ "measure": measure, "median": median, "runs": runs }),
        );
        return println!("{:#}", json!(rows.collect::<Vec<_>>()));
    }
    let shown = |value: &f64| format!("{value:.*}", if *value >= 100.0 { 0 } else { 2 });
    println!("{:64}{:>9}  runs", "measure", "median");
    for (measure, median, values) in rows {
        println!(
            "{measure:64}{:>9}  {}",
            shown(&median),
            values.iter().map(shown).collect::<Vec<_>>().join(" ")
        );
    }
}
