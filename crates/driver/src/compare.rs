//! Decides whether two runs of a job computed the same.

use half::f16;

use crate::job::{Contents, Field, Job, Kind, Object, Outcome};

/// A driver may round, contract and reassociate floats differently in two versions of a shader.
const RELATIVE_TOLERANCE: f64 = 0.001;
/// A difference of near-equal values has no small relative error, so values below this count as this large.
const SMALLEST_SCALE: f64 = 0.01;
/// Rounding can also flip a comparison or move an edge, in this share of an image's pixels.
const OUTLIER_SHARE: f64 = 0.005;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Same,
    /// The first difference.
    Different(String),
    /// Why nothing was compared.
    Skipped(String),
}

impl Job {
    /// Compares the outcome of this job with that of one derived from it.
    pub fn compare(&self, before: &Outcome, after: &Outcome) -> Verdict {
        for (round, changes) in before.rounds.iter().zip(&after.rounds).enumerate() {
            for (id, object) in self.objects.iter().enumerate() {
                let initial = &object.contents[round];
                let [first, second] = [changes.0, changes.1].map(|it| it.get(&id).unwrap_or(&initial.bytes));
                if let Some(difference) = difference(object, initial, first, second) {
                    return Verdict::Different(format!("{}, in round {round}: {difference}", object.name));
                }
            }
        }
        let is_new =
            |complaint: &&String| before.complaints.iter().all(|old| rule_of(old) != rule_of(complaint));
        if let Some(complaint) = after.complaints.iter().find(is_new) {
            return Verdict::Different(format!("the validation layers object: {complaint}"));
        }
        // An output may mend its input, such as by dropping an unused input that nothing writes.
        match (after.complaints.first(), before.rounds.iter().all(|changes| changes.is_empty())) {
            (Some(complaint), _) => {
                Verdict::Skipped(format!("the validation layers object to the input: {complaint}"))
            }
            (None, true) if self.draw.is_some() => Verdict::Skipped("it draws nothing".into()),
            (None, true) => Verdict::Skipped("it writes nothing".into()),
            (None, false) => Verdict::Same,
        }
    }
}

/// The VUID that a complaint ends with, or else all of it.
fn rule_of(complaint: &str) -> &str {
    complaint.rsplit_once("VUID-").map_or(complaint, |split| split.1)
}

fn difference(object: &Object, initial: &Contents, first: &[u8], second: &[u8]) -> Option<String> {
    if first == second {
        return None;
    }
    let texel_bytes =
        if let Kind::Image(image) = object.kind { Some(image.texel_bytes as usize) } else { None };
    let (mut offset, mut outliers, mut description) = (0, Vec::new(), None);
    while offset < first.len() {
        let field = initial.fields.get(offset).copied().unwrap_or_default();
        let size = match field {
            Field::Exact => 1,
            Field::Float(size) | Field::Normalized(size) | Field::Undefined(size) => size.into(),
        };
        let [a, b] = [first, second].map(|bytes| value(field, &bytes[offset..offset + size]));
        if !is_close(field, a, b) {
            let shown = description.get_or_insert_with(|| format!("{a} became {b} at byte {offset}"));
            let Some(texel_bytes) = texel_bytes else { return Some(shown.clone()) };
            outliers.push(offset / texel_bytes);
        }
        offset += size;
    }
    outliers.dedup();
    let texels = first.len() / texel_bytes?;
    let is_integer = initial.fields.first() == Some(&Field::Exact);
    let allowed = if is_integer { 0.0 } else { texels as f64 * OUTLIER_SHARE };
    let description = description.filter(|_| outliers.len() as f64 > allowed)?;
    Some(format!("{description}; {} of {texels} texels differ", outliers.len()))
}

fn value(field: Field, bytes: &[u8]) -> f64 {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match field {
        Field::Float(2) => f16::from_bits(bits as u16).into(),
        Field::Float(4) => f32::from_bits(bits as u32).into(),
        Field::Float(_) => f64::from_bits(bits),
        _ => bits as f64,
    }
}

fn is_close(field: Field, a: f64, b: f64) -> bool {
    match field {
        Field::Exact => a == b,
        Field::Normalized(_) => (a - b).abs() <= 1.0,
        Field::Undefined(_) => true,
        Field::Float(_) if !a.is_finite() || !b.is_finite() => a == b || a.is_nan() && b.is_nan(),
        Field::Float(_) => (a - b).abs() <= RELATIVE_TOLERANCE * a.abs().max(b.abs()).max(SMALLEST_SCALE),
    }
}

#[cfg(test)]
mod tests {
    use ash::vk;

    use super::*;
    use crate::format::Format;
    use crate::job::Image;
    use crate::reflect::Number;

    /// Compares 1,000 texels of `before` with the same texels, the first `count` of them changed to `after`.
    fn verdict(number: Number, before: [u8; 4], after: [u8; 4], count: usize) -> Verdict {
        let format = Format::widest(number);
        let image = Image {
            format: format.raw,
            texel_bytes: 16,
            view_type: vk::ImageViewType::TYPE_1D.as_raw(),
            extent: [1000, 1, 1],
            layers: 1,
            levels: 1,
            is_multisampled: false,
            usage: 0,
        };
        let contents = vec![format.blank(16_000, 3)];
        let object = Object { name: "color".into(), kind: Kind::Image(image), is_observed: true, contents };
        let outcome = |count: usize| {
            let bytes = [after.repeat(4 * count), before.repeat(4 * (1000 - count))].concat();
            Outcome { rounds: vec![[(0, bytes)].into()], ..Outcome::default() }
        };
        Job { objects: vec![object], ..Job::default() }.compare(&outcome(0), &outcome(count))
    }

    #[test]
    fn floats_have_a_tolerance_and_outliers() {
        let floats =
            |after: f32, count| verdict(Number::Float(32), 1f32.to_le_bytes(), after.to_le_bytes(), count);
        assert_eq!(floats(1.0009, 1000), Verdict::Same);
        assert_eq!(floats(2.0, 5), Verdict::Same);
        assert!(matches!(floats(1.002, 6), Verdict::Different(_)));
        assert!(matches!(floats(f32::NAN, 6), Verdict::Different(_)));
        assert!(matches!(floats(f32::INFINITY, 6), Verdict::Different(_)));
    }

    #[test]
    fn integers_are_exact() {
        assert!(matches!(
            verdict(Number::Unsigned(32), [0, 0, 0, 9], [1, 0, 0, 9], 1),
            Verdict::Different(_)
        ));
    }

    #[test]
    fn the_output_must_not_break_another_rule() {
        let outcome = |rules: &[&str]| Outcome {
            rounds: vec![[(0, Vec::new())].into()],
            complaints: rules.iter().map(|rule| format!("bad (#VUID-{rule})")).collect(),
            ..Outcome::default()
        };
        let verdict = |before, after| Job::default().compare(&outcome(before), &outcome(after));
        assert_eq!(verdict(&["1"], &[]), Verdict::Same);
        assert!(matches!(verdict(&["1"], &["1"]), Verdict::Skipped(_)));
        assert!(matches!(verdict(&["1"], &["1", "2"]), Verdict::Different(_)));
    }

    #[test]
    fn a_run_that_changes_nothing_is_skipped() {
        let idle = Outcome { rounds: vec![[].into()], ..Outcome::default() };
        assert_eq!(Job::default().compare(&idle, &idle), Verdict::Skipped("it writes nothing".into()));
    }
}
