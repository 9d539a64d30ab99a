//! Vectors and matrices, expanded into arithmetic on their columns.
//!
//! Every sum of products is taken first to last, so a product gives the same bits however it was transposed.

use lanesim_ir::{Pure, Value};
use spirv::Op;

use super::Importer;
use super::emit::{Emitter, Parts};
use super::object::{Data, Object};
use super::types::{Kind, Ty};
use crate::binary::Instruction;
use crate::error::Result;

/// A square matrix's scalars, by column and then by row.
type Square = Vec<Vec<Value>>;

impl Emitter {
    pub fn dot(&mut self, a: Value, b: Value) -> Value {
        let products = self.pure(Pure::Mul, [a, b]);
        self.reduce(Pure::Add, products)
    }

    /// `a * b - c * d`.
    pub fn difference_of_products(&mut self, [a, b]: [Value; 2], [c, d]: [Value; 2]) -> Value {
        let products = [self.pure(Pure::Mul, [a, b]), self.pure(Pure::Mul, [c, d])];
        self.pure(Pure::Sub, products)
    }

    /// The sum of the vectors, each times its component of `weights`.
    fn combine(&mut self, vectors: &[Value], weights: Value) -> Result<Value> {
        let weights = self.components(weights);
        ensure!(vectors.len() == weights.len(), "the sizes of a product's operands do not match");
        let mut sum = self.pure(Pure::Mul, [vectors[0], weights[0]]);
        for (&vector, &weight) in vectors.iter().zip(&weights).skip(1) {
            let term = self.pure(Pure::Mul, [vector, weight]);
            sum = self.pure(Pure::Add, [sum, term]);
        }
        Ok(sum)
    }

    /// The determinant, by expansion along the first column.
    fn determinant(&mut self, matrix: &Square) -> Value {
        match &matrix[..] {
            [only] => only[0],
            [left, right] => self.difference_of_products([left[0], right[1]], [left[1], right[0]]),
            _ => {
                let cofactors: Vec<Value> =
                    (0..matrix.len()).map(|row| self.cofactor(matrix, 0, row)).collect();
                self.expand(&matrix[0], &cofactors)
            }
        }
    }

    fn expand(&mut self, column: &[Value], cofactors: &[Value]) -> Value {
        let [column, cofactors] = [column, cofactors].map(|scalars| self.vector(scalars));
        self.dot(column, cofactors)
    }

    fn cofactor(&mut self, matrix: &Square, column: usize, row: usize) -> Value {
        let mut minor = matrix.clone();
        minor.remove(column);
        minor.iter_mut().for_each(|column| _ = column.remove(row));
        let determinant = self.determinant(&minor);
        if (column + row).is_multiple_of(2) { determinant } else { self.pure(Pure::Neg, [determinant]) }
    }

    /// These scalars and vectors, joined.
    pub fn vector(&mut self, pieces: &[Value]) -> Value {
        let parts: Parts = pieces.iter().flat_map(|&piece| self.split(piece)).collect();
        self.gather(&parts)
    }
}

impl Importer<'_> {
    pub(super) fn linear_algebra(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        let columns =
            |this: &mut Self, index| this.data(inst.argument(index)?).and_then(|data| this.columns(&data));
        let value = |this: &mut Self, index| this.value(inst.argument(index)?);
        let results = match inst.op {
            Op::Dot => {
                let [a, b] = self.values(inst, 2)?;
                vec![self.code.dot(a, b)]
            }
            Op::MatrixTimesScalar => {
                let (columns, factor) = (columns(self, 0)?, value(self, 1)?);
                columns.into_iter().map(|column| self.code.pure(Pure::Mul, [column, factor])).collect()
            }
            Op::OuterProduct => {
                let [column, row] = self.values(inst, 2)?;
                let factors = self.code.components(row).into_iter();
                factors.map(|factor| self.code.pure(Pure::Mul, [column, factor])).collect()
            }
            Op::MatrixTimesVector => {
                let (columns, vector) = (columns(self, 0)?, value(self, 1)?);
                vec![self.code.combine(&columns, vector)?]
            }
            Op::VectorTimesMatrix => {
                let (vector, matrix) = (value(self, 0)?, self.data(inst.argument(1)?)?);
                let rows: Vec<Value> = self.rows(&matrix)?.iter().map(|row| self.code.gather(row)).collect();
                vec![self.code.combine(&rows, vector)?]
            }
            Op::MatrixTimesMatrix => {
                let (left, right) = (columns(self, 0)?, columns(self, 1)?);
                right.into_iter().map(|column| self.code.combine(&left, column)).collect::<Result<_>>()?
            }
            _ => return Ok(None),
        };
        self.result(ty, &results)
    }

    /// How many rows a matrix has.
    fn height(&self, matrix: &Data) -> Result<usize> {
        match self.types[matrix.ty].kind {
            Kind::Matrix { column, .. } => Ok(self.types.leaf(column)?.width),
            _ => Err(invalid!("an operand is not a matrix")),
        }
    }

    fn columns(&mut self, matrix: &Data) -> Result<Vec<Value>> {
        Ok(matrix.parts.chunks(self.height(matrix)?).map(|column| self.code.gather(column)).collect())
    }

    pub(super) fn rows(&self, matrix: &Data) -> Result<Vec<Parts>> {
        let height = self.height(matrix)?;
        Ok((0..height).map(|row| matrix.parts.chunks(height).map(|column| column[row]).collect()).collect())
    }

    fn square(&mut self, matrix: &Data) -> Result<Square> {
        let size = self.height(matrix)?;
        ensure!(matrix.parts.len() == size * size, "a matrix is not square");
        Ok(matrix
            .parts
            .chunks(size)
            .map(|column| column.iter().map(|&part| self.code.gather(&[part])).collect())
            .collect())
    }

    pub(super) fn determinant(&mut self, matrix: &Data) -> Result<Value> {
        let matrix = self.square(matrix)?;
        Ok(self.code.determinant(&matrix))
    }

    /// The columns of the inverse, which are poison if the matrix is singular.
    pub(super) fn inverse(&mut self, matrix: &Data) -> Result<Vec<Value>> {
        let matrix = self.square(matrix)?;
        let (code, size) = (&mut self.code, matrix.len());
        let cofactors: Square = (0..size)
            .map(|column| (0..size).map(|row| code.cofactor(&matrix, column, row)).collect())
            .collect();
        let determinant = code.expand(&matrix[0], &cofactors[0]);
        let [zero, one] = [0.0, 1.0].map(|number| code.number(determinant, number));
        let (is_singular, scale) =
            (code.pure(Pure::Eq, [determinant, zero]), code.pure(Pure::Div, [one, determinant]));
        let scale = code.poison_if(is_singular, scale);
        let column = |index: usize| {
            let adjugate = code.vector(&cofactors.iter().map(|column| column[index]).collect::<Vec<_>>());
            code.pure(Pure::Mul, [adjugate, scale])
        };
        Ok((0..size).map(column).collect())
    }
}
