//! Writes random programs from the parts in `kernels/random.hpp`.
//!
//! A program is a list of statements, each of which defines a variable and stores its bits. Some
//! use only values that all lanes share, so that compilers put them on the scalar unit.

use fastrand::Rng;

use super::templates::{self, CONDITIONS, TYPES, Type};

/// Input values for each of the four kinds of table: integers, and floats of three widths.
const VALUES: usize = 256;

pub(super) struct Program {
    pub(super) source: String,
    pub(super) table: Vec<u64>,
    /// The text behind each row of the output.
    pub(super) statements: Vec<String>,
}

struct Variable {
    ty: Type,
    is_uniform: bool,
}

struct Generator {
    random: Rng,
    variables: Vec<Variable>,
    /// Whether the statement being written is the same in all lanes.
    is_uniform: bool,
}

pub(super) fn program(seed: u64, length: usize) -> Program {
    let mut generator =
        Generator { random: Rng::with_seed(seed), variables: Vec::new(), is_uniform: false };
    let table: Vec<u64> = (0..4 * VALUES).map(|index| generator.input(index / VALUES)).collect();
    let statements: Vec<String> = (0..length).map(|_| generator.statement()).collect();
    let mut source = format!("#define TABLE {}\n#define OUTPUTS {length}\n", table.len());
    source += include_str!("../kernels/random.hpp");
    source += "INLINE void program(u32 id, const u64 *table, u64 *out, u8 *shared, u8 *global) {\n";
    source += "alignas(16) u8 own[SLOT];\n";
    source += "for (u32 at = 0; at < SLOT; at++) own[at] = shared[at] = global[at] = at * id;\n";
    for (index, statement) in statements.iter().enumerate() {
        source += &format!("{statement}\nout[{index} * ITEMS + id] = bits(v{index});\n");
    }
    source += "}\n#ifdef __HIP__\n#pragma clang force_cuda_host_device end\n#endif\n";
    Program { source, table, statements }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// One word of the table. Floats are repeated to fill it.
    fn input(&mut self, kind: usize) -> u64 {
        match kind {
            0 => self.integer(),
            1 => (0..4).fold(0, |word, _| word << 16 | self.float(10, 5)),
            2 => self.float(23, 8) << 32 | self.float(23, 8),
            _ => self.float(52, 11),
        }
    }

    /// Favours the ends of every width's range.
    fn integer(&mut self) -> u64 {
        let (any, shift) = (self.random.u64(..), self.random.u32(..64));
        match self.random.u8(..6) {
            0 => self.random.i64(-17..66) as u64,
            1 => (1u64 << self.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 63])).wrapping_sub(any % 2),
            2 => (any as i64 >> shift) as u64,
            _ => any,
        }
    }

    /// Favours zeros, denormals, infinities, NaNs, ties and numbers near one.
    fn float(&mut self, fraction_bits: u32, exponent_bits: u32) -> u64 {
        let top = (1 << exponent_bits) - 1;
        let exponent = match self.random.u8(..10) {
            0 => self.pick(&[0, 0, 1, 2, top - 2, top - 1, top]),
            1 | 2 => self.random.u64(..top),
            _ => top / 2 + self.random.u64(..12) - 4,
        };
        let dropped = if self.random.bool() { 0 } else { self.random.u32(..=fraction_bits) };
        let mut fraction = self.random.u64(..1 << fraction_bits) >> dropped << dropped;
        if exponent == top {
            fraction = u64::from(self.random.bool()) << (fraction_bits - 1);
        }
        (u64::from(self.random.bool()) << exponent_bits | exponent) << fraction_bits | fraction
    }

    fn statement(&mut self) -> String {
        self.is_uniform = self.random.u8(..4) == 0;
        let ty = self.pick(&TYPES);
        let template = match self.random.u8(..10) {
            0 => self.pick(templates::CONTROL),
            1 | 2 if !self.is_uniform => self.pick(templates::MEMORY),
            _ => "$T $V = $E;",
        };
        let statement =
            self.expand(&template.replace("$V", &format!("v{}", self.variables.len())), ty, 2);
        self.variables.push(Variable { ty, is_uniform: self.is_uniform });
        statement
    }

    /// Replaces the placeholders that [`templates`] describes.
    fn expand(&mut self, template: &str, ty: Type, depth: u32) -> String {
        let mut parts = template.split('$');
        let mut text = String::from(parts.next().unwrap());
        for part in parts {
            let (placeholder, mut rest) = part.split_at(1);
            text += &match placeholder {
                "T" => ty.name.into(),
                "B" => ty.bits.to_string(),
                "N" => self.random.u32(..ty.bits).to_string(),
                "M" => self.pick(&["own", "shared", "global"]).into(),
                "K" => self.constant(ty),
                "L" => self.load(ty),
                "E" => self.operation(ty, depth),
                "A" => self.expression(ty, depth),
                "S" => self.expression(templates::named(ty.element), depth),
                "I" | "F" => {
                    let wanted = |other: &&Type| {
                        other.is_scalar() && other.is_float() == (placeholder == "F")
                    };
                    let other =
                        self.pick(&TYPES.iter().filter(wanted).copied().collect::<Vec<_>>());
                    self.expression(other, depth)
                }
                "C" => {
                    let (other, template) = (self.pick(&TYPES), self.pick(CONDITIONS));
                    let other = templates::named(other.element);
                    format!("({})", self.expand(template, other, depth.saturating_sub(1)))
                }
                _ => {
                    let name;
                    (name, rest) = rest.split_once('>').unwrap();
                    self.expression(templates::named(name), depth)
                }
            };
            text += rest;
        }
        text
    }

    fn operation(&mut self, ty: Type, depth: u32) -> String {
        let template = self.pick(&templates::operations(ty));
        format!("(({})({}))", ty.name, self.expand(template, ty, depth.saturating_sub(1)))
    }

    fn expression(&mut self, ty: Type, depth: u32) -> String {
        if depth > 0 && self.random.u8(..3) == 0 {
            return self.operation(ty, depth);
        }
        let usable = |&(_, variable): &(usize, &Variable)| {
            variable.ty == ty && variable.is_uniform >= self.is_uniform
        };
        let known: Vec<_> =
            self.variables.iter().enumerate().filter(usable).map(|(index, _)| index).collect();
        match self.random.u8(..8) {
            0 => self.constant(ty),
            1..4 if !known.is_empty() => format!("v{}", self.pick(&known)),
            _ => self.load(ty),
        }
    }

    fn load(&mut self, ty: Type) -> String {
        let float = ["f16", "f32", "f64"].iter().position(|&float| float == ty.element);
        let index = float.map_or(0, |at| at + 1) * VALUES + self.random.usize(..VALUES - 101);
        let lane = if self.is_uniform || self.random.u8(..5) == 0 { "" } else { " + id" };
        format!("load<{}>(table, {index}{lane})", ty.name)
    }

    fn constant(&mut self, ty: Type) -> String {
        let value = match ty.is_float() {
            true => self
                .pick(&[
                    "0.0", "0.5", "-0.5", "1.0", "-1.0", "2.0", "-4.0", "0.1", "3.0", "-700.25",
                ])
                .into(),
            false => format!("{:#x}ul", self.integer()),
        };
        format!("(({})({}){value})", ty.name, ty.element)
    }
}
