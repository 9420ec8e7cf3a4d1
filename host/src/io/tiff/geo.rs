//! GeoTIFF's place on a map, and what GDAL records about the values.

use roxmltree::Node;
use tiff::TiffResult;
use tiff::decoder::ifd::Value;
use tiff::encoder::TiffKind;
use tiff::tags::{Tag, Type};

use super::colour::Colours;
use super::read::text_of;
use super::view::Decoder;
use super::write::{Tags, write_bytes};
use crate::{DType, io::Notes};

const GDAL_METADATA: Tag = Tag::Unknown(42112);
/// The entry among the keys which says that coordinates are those of pixels' centres, not corners.
const PIXEL_IS_POINT: [u16; 4] = [1025, 0, 1, 2];

/// Where a picture lies on a map.
#[derive(Clone, Debug, PartialEq)]
pub struct Georeference {
    /// East and north, each as its step along x, its step along y and its value at the first pixel.
    to_map: [[f64; 3]; 2],
    /// The coordinate system, in GeoTIFF's three tags.
    keys: Vec<u16>,
    numbers: Vec<f64>,
    text: String,
}

impl Georeference {
    /// None for a picture that only control points tie to the map.
    fn current(decoder: &mut Decoder) -> Option<Self> {
        let tags = [
            Tag::ModelPixelScaleTag,
            Tag::ModelTiepointTag,
            Tag::ModelTransformationTag,
            Tag::GeoDoubleParamsTag,
        ];
        let [scale, tie, matrix, numbers] =
            tags.map(|tag| decoder.get_tag(tag).and_then(Value::into_f64_vec).unwrap_or_default());
        let to_map = match (&scale[..], &tie[..], &matrix[..]) {
            (&[wide, high, ..], &[x, y, _, east, north, _], _) => {
                [[wide, 0.0, east - x * wide], [0.0, -high, north + y * high]]
            }
            (_, _, &[a, b, _, east, c, d, _, north, ..]) => [[a, b, east], [c, d, north]],
            _ => return None,
        };
        let keys = decoder.find_tag_unsigned_vec(Tag::GeoKeyDirectoryTag).ok()?.unwrap_or_default();
        Some(Self { to_map, keys, numbers, text: text_of(decoder, Tag::GeoAsciiParamsTag).ok()? })
    }

    /// Whether both put each pixel at the same coordinates. Equal systems can have unequal keys.
    pub fn is_at(&self, other: &Self) -> bool {
        let mut pairs = self.to_map.as_flattened().iter().zip(other.to_map.as_flattened());
        pairs.all(|(own, other)| (own - other).abs() <= 1e-9 * own.abs())
    }

    /// For pixels that are `y` and `x` times as large, and start at the same corner.
    pub fn coarsen(&mut self, y: f64, x: f64) {
        let inset = if self.keys.as_chunks().0.contains(&PIXEL_IS_POINT) { 0.5 } else { 0.0 };
        for [along_x, along_y, first] in &mut self.to_map {
            *first += inset * (*along_x * (x - 1.0) + *along_y * (y - 1.0));
            (*along_x, *along_y) = (*along_x * x, *along_y * y);
        }
    }

    fn write<K: TiffKind>(&self, tags: &mut Tags<K>) -> TiffResult<()> {
        match self.to_map {
            [[wide, 0.0, east], [0.0, down, north]] if wide > 0.0 && down < 0.0 => {
                tags.write_tag(Tag::ModelPixelScaleTag, &[wide, -down, 0.0][..])?;
                tags.write_tag(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, east, north, 0.0][..])?;
            }
            [[a, b, east], [c, d, north]] => {
                let rows = [[a, b, 0.0, east], [c, d, 0.0, north], [0.0; 4], [0.0, 0.0, 0.0, 1.0]];
                tags.write_tag(Tag::ModelTransformationTag, rows.as_flattened())?;
            }
        }
        if !self.keys.is_empty() {
            tags.write_tag(Tag::GeoKeyDirectoryTag, &self.keys[..])?;
        }
        if !self.numbers.is_empty() {
            tags.write_tag(Tag::GeoDoubleParamsTag, &self.numbers[..])?;
        }
        write_text(tags, Tag::GeoAsciiParamsTag, &self.text)
    }
}

/// Adds what the decoder's page says to `notes`. Malformed tags are no reason to refuse the pixels.
pub fn read(decoder: &mut Decoder, colours: &Colours, notes: Notes) -> Notes {
    // GDAL's other items include statistics, which would be stale.
    let xml = text_of(decoder, GDAL_METADATA).unwrap_or_default();
    // Samples that are stretched, inverted or made RGB have lost their scale and their colours.
    let (scales, names): (&[_], &[_]) = match colours.are_plain() {
        true => (&["scale", "offset", "unittype"], &["description", "colorinterp"]),
        false => (&[], &["description"]),
    };
    let (band_scales, band_names) = (items(&xml, scales), items(&xml, names));
    let georeference = Georeference::current(decoder);
    let no_data = no_data(decoder).and_then(|stored| colours.no_data(stored));
    Notes { no_data, band_scales, band_names, georeference, ..notes }
}

/// Whether the decoder's page has a place on a map, or GDAL's notes on its values.
pub fn is_described(decoder: &mut Decoder) -> bool {
    let tags = [
        Tag::GeoKeyDirectoryTag,
        Tag::ModelTiepointTag,
        Tag::ModelTransformationTag,
        GDAL_METADATA,
    ];
    tags.into_iter().any(|tag| decoder.image_ifd().find_entry(tag).is_some())
}

/// The value that marks a missing sample on the decoder's page.
pub fn no_data(decoder: &mut Decoder) -> Option<f64> {
    text_of(decoder, Tag::GdalNodata).ok()?.trim().parse().ok()
}

/// Those of GDAL's items that have one of these `roles`.
fn items(xml: &str, roles: &[&str]) -> Option<String> {
    let document = roxmltree::Document::parse(xml).ok()?;
    let items = document.root_element().children();
    let items =
        items.filter(|item| item.attribute("role").is_some_and(|role| roles.contains(&role)));
    // Which band is alpha may change, and a tag of its own says so.
    let is_alpha =
        |item: &Node| item.attribute("role") == Some("colorinterp") && item.text() == Some("Alpha");
    let items = items.filter(|item| !is_alpha(item));
    let items: String = items.map(|item| &xml[item.range()]).collect();
    Some(items).filter(|items| !items.is_empty())
}

pub fn write<K: TiffKind>(tags: &mut Tags<K>, notes: &Notes, dtype: DType) -> TiffResult<()> {
    let no_data = notes.no_data.map(|value| match dtype {
        // A float is printed with only the digits that tell it from its neighbours.
        DType::U64 => (value as u64).to_string(),
        DType::I64 => (value as i64).to_string(),
        _ => value.to_string(),
    });
    let items: String = notes.band_scales.iter().chain(&notes.band_names).cloned().collect();
    let xml = (!items.is_empty()).then(|| format!("<GDALMetadata>{items}</GDALMetadata>"));
    write_text(tags, Tag::GdalNodata, &no_data.unwrap_or_default().to_lowercase())?;
    write_text(tags, GDAL_METADATA, &xml.unwrap_or_default())?;
    notes.georeference.as_ref().map_or(Ok(()), |place| place.write(tags))
}

fn write_text<K: TiffKind>(tags: &mut Tags<K>, tag: Tag, text: &str) -> TiffResult<()> {
    if text.is_empty() {
        return Ok(());
    }
    write_bytes(tags, tag, Type::ASCII, format!("{text}\0").as_bytes())
}
