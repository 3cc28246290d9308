//! Draws time against size, on logarithmic axes.

use super::Point;
use super::text::emit;

const OURS: &str = "#1565c0";
const PEER: &str = "#d84315";

fn x(bytes: f64) -> f64 {
    70.0 + (bytes / 1e4).log10() * 165.0
}

fn y(seconds: f64) -> f64 {
    380.0 - (seconds / 1e-4).log10() * 68.0
}

pub fn draw(curves: &[Vec<Point>]) -> String {
    let mut svg = String::new();
    emit!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 430" font-family="sans-serif" font-size="13">"#
    );
    emit!(svg, r#"<rect width="660" height="430" fill="white"/>"#);
    for (bytes, label) in [(2e4, "20 KB"), (2e5, "200 KB"), (2e6, "2 MB"), (2e7, "20 MB")] {
        let at = x(bytes);
        emit!(
            svg,
            r##"<path d="M{at:.0} 30V380" stroke="#ddd"/><text x="{at:.0}" y="400" text-anchor="middle">{label}</text>"##
        );
    }
    for (seconds, label) in
        [(1e-4, "0.1 ms"), (1e-3, "1 ms"), (1e-2, "10 ms"), (0.1, "0.1 s"), (1.0, "1 s"), (10.0, "10 s")]
    {
        let at = y(seconds);
        emit!(
            svg,
            r##"<path d="M70 {at:.0}H640" stroke="#ddd"/><text x="62" y="{at:.0}" dy="4" text-anchor="end">{label}</text>"##
        );
    }
    for curve in curves {
        let ours: Vec<_> = curve.iter().map(|point| (point.bytes, point.seconds)).collect();
        let peer: Vec<_> =
            curve.iter().filter_map(|point| Some((point.bytes, point.peer_seconds?))).collect();
        for (points, colour) in [(ours, OURS), (peer, PEER)] {
            let at: Vec<_> = points
                .iter()
                .map(|&(bytes, seconds)| format!("{:.0} {:.0}", x(bytes as f64), y(seconds)))
                .collect();
            if let Some(last) = at.last() {
                emit!(svg, r#"<path d="M{}" fill="none" stroke="{colour}" opacity="0.6"/>"#, at.join("L"));
                emit!(
                    svg,
                    r#"<path d="M{last}h0" stroke="{colour}" stroke-width="5" stroke-linecap="round"/>"#
                );
            }
        }
    }
    emit!(
        svg,
        r#"<text x="80" y="20" fill="{PEER}">spirv-opt, until it passes 1 s or is stopped at 10 s</text>"#
    );
    emit!(svg, r#"<text x="640" y="20" text-anchor="end" fill="{OURS}">Spirhone</text>"#);
    emit!(
        svg,
        r#"<text x="355" y="422" text-anchor="middle">input size; one line for each shape</text></svg>"#
    );
    svg
}
