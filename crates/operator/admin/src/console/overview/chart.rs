//! A bar chart as inline SVG.

use maud::{Markup, html};
use shiponce_operations::health::history::Bucket;

const WIDTH: f64 = 360.0;
const HEIGHT: f64 = 110.0;
const LEFT: f64 = 34.0;
const TOP: f64 = 8.0;

/// The least of 2, 4, 10, 20, 40 and so on that is at least `most`, so that its half is whole too.
fn ceiling(most: i64) -> i64 {
    let steps = (0..18).flat_map(|power| [2, 4, 10].map(|step| step * 10_i64.pow(power)));
    steps.into_iter().find(|step| *step >= most).unwrap_or(most)
}

fn short(count: i64) -> String {
    match count {
        1_000_000.. => format!("{}M", count / 1_000_000),
        1000.. => format!("{}k", count / 1000),
        _ => count.to_string(),
    }
}

pub(super) fn bars(
    title: &str,
    headline: &str,
    tone: &str,
    buckets: &[Bucket],
    value: fn(&Bucket) -> i64,
) -> Markup {
    let top = ceiling(buckets.iter().map(value).max().unwrap_or_default());
    let y = |count: i64| TOP + HEIGHT - HEIGHT * count.max(0) as f64 / top as f64;
    let step = (WIDTH - LEFT) / buckets.len().max(1) as f64;
    let label = |bucket: &Bucket| bucket.start.format("%d %b %H:%M").to_string();
    html! {
        figure.card.chart.(tone) {
            figcaption { h2 { (title) } strong { (headline) } }
            svg viewBox={ "0 0 " (WIDTH) " " (TOP + HEIGHT + 20.0) } role="img" aria-label={ (title) ": " (headline) } {
                @for count in [0, top / 2, top] {
                    line x1=(LEFT) x2=(WIDTH) y1=(y(count)) y2=(y(count)) {}
                    text x=(LEFT - 6.0) y=(y(count) + 3.5) text-anchor="end" { (short(count)) }
                }
                @for (place, bucket) in buckets.iter().enumerate().filter(|(_, bucket)| value(bucket) > 0) {
                    @let height = (y(0) - y(value(bucket))).max(1.5);
                    rect x=(LEFT + step * place as f64 + 0.6) y=(y(0) - height) width=(step - 1.2) height=(height) rx="1" {
                        title { (label(bucket)) ": " (value(bucket)) }
                    }
                }
                @if let Some(first) = buckets.first() { text x=(LEFT) y=(y(0) + 16.0) { (label(first)) " UTC" } }
                text x=(WIDTH) y=(y(0) + 16.0) text-anchor="end" { "now" }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_ends_on_a_round_even_number() {
        assert_eq!([0, 3, 10, 11, 401].map(ceiling), [2, 4, 10, 20, 1000]);
    }
}
