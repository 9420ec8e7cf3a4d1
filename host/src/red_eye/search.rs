//! Looks for red discs of every size, in a pyramid of the photograph's redness.

use super::{
    Eye, FindRedEyes,
    census::{Census, Rectangle, least_strong, union},
    pattern::Pattern,
    photo::{Photo, require_unit_white},
};
use crate::{
    Device, Operation, Result,
    array::{
        Between, Source,
        region::{from_origin, grown},
    },
    device::{Backend, Cost, Cpu},
    geometry::Downsample,
    matching::{FindMatches, MatchTemplate, Matches, Mode, Pending},
};
use kernels_gpu::red_eye::area::Frame;

const LEAST_RADIUS: f64 = 2.0;
const RADII_AN_OCTAVE: usize = 3;

/// The side of the squares that are each searched or skipped, in margins of the largest pattern.
const TILE_MARGINS: usize = 14;

/// A CPU cuts its work into about this many searches for each thread, so that all end together.
const SEARCHES_A_THREAD: usize = 4;

/// The most scores that searches may hold while they wait in a GPU's queue.
const QUEUED_SCORES: usize = 1 << 23;

/// What a search takes to start, and for each score, in seconds.
#[derive(Clone, Copy)]
struct Price {
    start: f64,
    score: f64,
}

const ON_A_CORE: Price = Price { start: 100e-6, score: 13e-9 };
const ON_A_GPU: Price = Price { start: 55e-6, score: 15e-12 };

/// The searches that can find a pupil.
pub struct Plan {
    pattern: Pattern,
    threshold: f32,
    /// By level, and then by radius.
    searches: Vec<Search>,
}

/// A search for one radius in part of one level. Lengths are in that level's pixels.
#[derive(Clone)]
struct Search {
    level: u32,
    radius: f64,
    /// Where peaks count.
    centres: Rectangle,
    /// What their scores and their rivals' depend on.
    region: Rectangle,
}

/// The bytes of redness in part of one level.
struct Level {
    bytes: Between<u8>,
    origin: [usize; 2],
}

/// For each level, the radii that it is searched for, in its own pixels.
fn radii(find: &FindRedEyes, Frame { height, width, .. }: Frame) -> Vec<Vec<f64>> {
    let default = (height.min(width) as f64 / 12.0).max(8.0);
    // A larger pupil would leave no room for the face that the check looks at.
    let most =
        find.max_radius.map_or(default, f64::from).min((height as f64).hypot(width as f64) / 3.0);
    let radius = |step: usize| LEAST_RADIUS * (step as f64 / RADII_AN_OCTAVE as f64).exp2();
    let mut levels = vec![Vec::new()];
    for step in (0..).take_while(|&step| radius(step) <= most) {
        // The first two octaves use the whole photograph, and each later one a level of its own.
        let level = (step / RADII_AN_OCTAVE).saturating_sub(1);
        levels.resize(level + 1, Vec::new());
        levels[level].push(radius(step - level * RADII_AN_OCTAVE));
    }
    levels
}

fn area(rectangle: &Rectangle) -> usize {
    rectangle[0].len() * rectangle[1].len()
}

impl Plan {
    /// Takes the census of `photo`, which holds `image`.
    pub fn new(find: &FindRedEyes, photo: &dyn Photo, image: &Source) -> Result<Self> {
        let pattern = find.template.as_ref().map_or(Ok(Pattern::Disc), Pattern::from_template)?;
        let mut plan = Self { pattern, threshold: find.threshold, searches: Vec::new() };
        if let Some(mut census) = Census::take(photo, "image", image)? {
            // Redness hardly depends on the scale, so without red that does not matter.
            require_unit_white(image)?;
            for (level, radii) in (0..).zip(radii(find, photo.frame())) {
                if level > 0 {
                    census = census.halved();
                }
                plan.add_level(&census, level, &radii, photo.frame());
            }
        }
        Ok(plan)
    }

    fn add_level(&mut self, census: &Census, level: u32, radii: &[f64], frame: Frame) {
        let sides = [frame.height, frame.width].map(|side| side.div_ceil(1 << level));
        let margins = |radius: f64| self.pattern.reach(radius).map(|reach| reach + apart(radius));
        let widest = radii.iter().flat_map(|&radius| margins(radius)).max().unwrap_or(1);
        let scale = f64::from(1_u32 << level);
        let least: Vec<_> =
            radii.iter().map(|radius| least_strong(radius * scale, level, frame)).collect();
        for (&radius, places) in radii.iter().zip(census.places(&least, TILE_MARGINS * widest)) {
            self.searches.extend(places.into_iter().map(|centres| {
                let grow =
                    |axis: usize| grown(&centres[axis], [margins(radius)[axis]; 2], sides[axis]);
                Search { level, radius, region: [0, 1].map(grow), centres }
            }));
        }
    }

    /// What the searches cost.
    pub fn cost(&self) -> Cost {
        let seconds = |price| {
            self.joined(price, f64::INFINITY).iter().map(|search| search.seconds(price)).sum()
        };
        Cost { cpu_seconds: seconds(ON_A_CORE), gpu_seconds: seconds(ON_A_GPU) }
    }

    /// The searches, with neighbours joined where that saves time and takes at most `longest`.
    fn joined(&self, price: Price, longest: f64) -> Vec<Search> {
        let mut searches = self.searches.clone();
        // Squares join into rows, and then rows into blocks.
        for _ in 0..2 {
            searches.dedup_by(|next, last| {
                let apart = last.seconds(price) + next.seconds(price);
                let both = last.with(next).filter(|both| both.seconds(price) <= apart.min(longest));
                both.map(|both| *last = both).is_some()
            });
        }
        searches
    }

    /// The peaks at every radius, in any order. Where searches overlap, some come twice.
    pub fn candidates(&self, photo: &dyn Photo) -> Result<Vec<Eye>> {
        let (backend, levels) = (photo.backend(), self.pyramid(photo)?);
        match &backend {
            Backend::Cpu(cpu) => self.search_side_by_side(cpu, &levels),
            Backend::Gpu(_) => self.search_in_turn(&backend, &levels),
        }
    }

    fn search_side_by_side(&self, cpu: &Cpu, levels: &[Level]) -> Result<Vec<Eye>> {
        let longest = self.cost().cpu_seconds / (SEARCHES_A_THREAD * cpu.threads()) as f64;
        let (searches, unwatched) =
            (self.joined(ON_A_CORE, longest), Backend::Cpu(cpu.unwatched()));
        let mut found: Vec<_> = searches.iter().map(|_| Ok(Vec::new())).collect();
        cpu.for_each(searches.iter().zip(&mut found), |(search, found)| {
            let peaks = self.start(&unwatched, search, levels).and_then(Pending::finish);
            *found = peaks.map(|peaks| search.eyes(&peaks).collect());
        })?;
        Ok(found.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn search_in_turn(&self, backend: &Backend, levels: &[Level]) -> Result<Vec<Eye>> {
        let (searches, mut candidates) = (self.joined(ON_A_GPU, f64::INFINITY), Vec::new());
        let (mut queued, mut scores) = (Vec::new(), 0);
        for (index, search) in searches.iter().enumerate() {
            queued
                .push((search, self.start(&backend.stage(index, searches.len()), search, levels)?));
            scores += area(&search.region);
            if index + 1 == searches.len() || scores >= QUEUED_SCORES {
                for (search, pending) in queued.drain(..) {
                    candidates.extend(search.eyes(&pending.finish()?));
                }
                scores = 0;
            }
        }
        Ok(candidates)
    }

    /// Each level up to the last one searched, over the part of the photograph that any search reads.
    fn pyramid(&self, photo: &dyn Photo) -> Result<Vec<Level>> {
        let at_full_size = |search: &Search| {
            search.region.clone().map(|span| span.start << search.level..span.end << search.level)
        };
        let all = self.searches.iter().map(at_full_size).reduce(|all, one| union(&all, &one));
        let (Some(all), Some(last)) = (all, self.searches.last()) else { return Ok(Vec::new()) };
        // Whole pixels of the last level, so that halving pairs the pixels as it would in the whole.
        let (sides, cell) = ([photo.frame().height, photo.frame().width], 1 << last.level);
        let all = [0, 1].map(|axis| {
            all[axis].start / cell * cell..all[axis].end.next_multiple_of(cell).min(sides[axis])
        });
        // The pyramid takes no share of the progress.
        let device = Device::from(match photo.backend() {
            Backend::Cpu(cpu) => Backend::Cpu(cpu.unwatched()),
            gpu => gpu.stage(0, usize::MAX),
        });
        let mut redness = photo.between::<f32>(&[all[0].len(), all[1].len()])?;
        photo.redness(&all, redness.target())?;
        let level = |level: u32| {
            if level > 0 {
                let halve = Downsample::new(2);
                let mut smaller = photo.between(&halve.output(&redness.source())?.shape)?;
                halve.run_into(&device, redness.source(), smaller.target())?;
                redness = smaller;
            }
            let mut bytes = photo.between::<u8>(redness.source().shape())?;
            bytes.target().assign(&redness.source())?;
            Ok(Level { bytes, origin: [0, 1].map(|axis| all[axis].start >> level) })
        };
        (0..=last.level).map(level).collect()
    }

    fn start(&self, backend: &Backend, search: &Search, levels: &[Level]) -> Result<Pending> {
        let Level { bytes, origin } = &levels[search.level as usize];
        let region = [0, 1].map(|axis| from_origin(&search.region[axis], origin[axis]));
        self.pattern.with_radius(backend, search.radius, |pattern| {
            FindMatches::new(MatchTemplate::new(pattern).mode(Mode::Same).check_finite(false))
                .threshold(self.threshold)
                .min_distance([apart(search.radius)])
                .start(&backend.clone().into(), bytes.source().slice(&region))
        })
    }
}

/// How far a peak must be the best.
fn apart(radius: f64) -> usize {
    radius.ceil() as usize
}

impl Search {
    fn seconds(&self, price: Price) -> f64 {
        price.start + area(&self.region) as f64 * price.score
    }

    /// One search that covers both, if they are for one radius.
    fn with(&self, other: &Self) -> Option<Self> {
        ((self.level, self.radius) == (other.level, other.radius)).then(|| Self {
            centres: union(&self.centres, &other.centres),
            region: union(&self.region, &other.region),
            ..*self
        })
    }

    /// Those of the region's `peaks` that count, in the photograph's pixels.
    fn eyes(&self, peaks: &Matches) -> impl Iterator<Item = Eye> {
        let scale = f64::from(1_u32 << self.level);
        peaks.positions.outer_iter().zip(&peaks.scores).filter_map(move |(at, &score)| {
            let place = |axis: usize| {
                let index = self.region[axis].start + at[axis] as usize;
                self.centres[axis]
                    .contains(&index)
                    .then_some(((index as f64 + 0.5) * scale - 0.5) as f32)
            };
            Some(Eye { y: place(0)?, x: place(1)?, radius: (self.radius * scale) as f32, score })
        })
    }
}
