//! Types, constants and variables, declared on first use.

use std::fmt::Write;

use super::{Emitter, Id, spaced};
use crate::ast::{Stage, Storage, Var};
use crate::types::{Scalar, Ty, offsets};

impl Emitter<'_> {
    fn global(&mut self, definition: &str) -> Id {
        let id = self.fresh();
        writeln!(self.globals, "{id} = {definition}").unwrap();
        id
    }

    fn once(&mut self, key: String, declare: impl FnOnce(&mut Self, &str) -> Id) -> Id {
        if let Some(&id) = self.interned.get(&key) {
            return id;
        }
        let id = declare(self, &key);
        self.interned.insert(key, id);
        id
    }

    pub(super) fn intern(&mut self, definition: String) -> Id {
        self.once(definition, Self::global)
    }

    pub(super) fn pointer_type(&mut self, class: &str, pointee: Id) -> Id {
        self.intern(format!("OpTypePointer {class} {pointee}"))
    }

    pub(super) fn ty(&mut self, ty: &Ty) -> Id {
        self.laid_out_if(false, ty)
    }

    pub(super) fn laid_out_if(&mut self, laid_out: bool, ty: &Ty) -> Id {
        let key = (ty.clone(), laid_out && ty.has_layout());
        if let Some(&id) = self.types.get(&key) {
            return id;
        }
        let parts: Vec<Id> = ty.parts().map(|part| self.laid_out_if(laid_out, &part)).collect();
        let definition = match ty {
            Ty::Lanes(scalar, 1) => self.scalar_type(*scalar),
            Ty::Lanes(_, lanes) => format!("OpTypeVector {} {lanes}", parts[0]),
            Ty::Matrix { columns, .. } => format!("OpTypeMatrix {} {columns}", parts[0]),
            Ty::Array(_, count) => format!("OpTypeArray {} {}", parts[0], self.uint(*count)),
            Ty::Struct(_) => format!("OpTypeStruct{}", spaced(&parts)),
        };
        let id = self.global(&definition);
        match ty {
            Ty::Array(element, _) if laid_out => {
                self.decorate(id, &format!("ArrayStride {}", element.stride()))
            }
            Ty::Struct(members) if laid_out => self.lay_out(id, members),
            _ => {}
        }
        self.types.insert(key, id);
        id
    }

    fn scalar_type(&mut self, scalar: Scalar) -> String {
        self.capabilities.extend(match (scalar.is_float(), scalar.bits()) {
            (true, 16) => Some("Float16"),
            (true, 64) => Some("Float64"),
            (false, 8) => Some("Int8"),
            (false, 16) => Some("Int16"),
            (false, 64) => Some("Int64"),
            _ => None,
        });
        match scalar {
            Scalar::Bool => "OpTypeBool".into(),
            Scalar::Unsigned(bits) => format!("OpTypeInt {bits} 0"),
            Scalar::Signed(bits) => format!("OpTypeInt {bits} 1"),
            Scalar::Float(bits) => format!("OpTypeFloat {bits}"),
        }
    }

    fn lay_out(&mut self, id: Id, members: &[Ty]) {
        for (index, (mut member, offset)) in members.iter().zip(offsets(members)).enumerate() {
            let mut decorate =
                |text: &str| writeln!(self.decorations, "OpMemberDecorate {id} {index} {text}");
            decorate(&format!("Offset {offset}")).unwrap();
            while let Ty::Array(element, _) = member {
                member = element;
            }
            if let Ty::Matrix { columns, rows } = member {
                decorate(if columns > rows { "RowMajor" } else { "ColMajor" }).unwrap();
                decorate("MatrixStride 16").unwrap();
            }
        }
    }

    pub(super) fn declare_constant(&mut self, definition: String, is_spec: bool) -> Id {
        let id = self.intern(definition);
        self.constants.insert(id, is_spec);
        id
    }

    pub(super) fn constant(&mut self, ty: &Ty, payload: u64) -> Id {
        let type_id = self.ty(ty);
        let definition = match ty {
            Ty::Lanes(scalar, 1) => scalar_constant("OpConstant", type_id, *scalar, payload),
            Ty::Lanes(..) => {
                let lane = self.constant(&ty.part(0), payload);
                format!("OpConstantComposite {type_id}{}", spaced(&vec![lane; ty.lanes() as usize]))
            }
            _ => {
                let numbered = ty.parts().zip(payload as i64 & 63..);
                let parts: Vec<Id> = numbered.map(|(part, number)| self.counting(&part, number)).collect();
                format!("OpConstantComposite {type_id}{}", spaced(&parts))
            }
        };
        self.declare_constant(definition, false)
    }

    fn counting(&mut self, ty: &Ty, number: i64) -> Id {
        self.expr(&crate::ast::Expr::number(ty, number))
    }

    /// What a variable holds before the program writes it.
    pub(super) fn first_value(&mut self, var: Var) -> Id {
        self.counting(&self.program.variables[var].ty, var as i64 % 50)
    }

    pub(super) fn spec_constant(&mut self, scalar: Scalar, spec_id: u32, default: u64) -> Id {
        let ty = self.ty(&Ty::Lanes(scalar, 1));
        self.once(format!("SpecId {spec_id}"), |this, decoration| {
            let id = this.global(&scalar_constant("OpSpecConstant", ty, scalar, default));
            this.decorate(id, decoration);
            this.constants.insert(id, true);
            id
        })
    }

    fn global_variable(&mut self, class: &str, pointee: Id, initializer: &str) -> Id {
        let ty = self.pointer_type(class, pointee);
        let id = self.global(&format!("OpVariable {ty} {class}{initializer}"));
        if self.program.version >= 4 || matches!(class, "Input" | "Output") {
            self.interface.push(id);
        }
        id
    }

    pub(super) fn built_in(&mut self, name: &str, class: &str, ty: &Ty) -> Id {
        let ty = self.ty(ty);
        self.once(format!("BuiltIn {name}"), |this, decoration| {
            let id = this.global_variable(class, ty, "");
            this.decorate(id, decoration);
            id
        })
    }

    /// An image or a sampler, in a descriptor set of its own.
    pub(super) fn handle(&mut self, binding: u32, ty: Id) -> Id {
        self.once(format!("Binding {binding}"), |this, decoration| {
            let id = this.global_variable("UniformConstant", ty, "");
            this.decorate(id, "DescriptorSet 1");
            this.decorate(id, decoration);
            id
        })
    }

    pub(super) fn class(&self, var: Var) -> &'static str {
        match self.program.variables[var].storage {
            Storage::Chain(root) => self.class(root),
            Storage::Value | Storage::Register | Storage::Function | Storage::PointerParameter => "Function",
            Storage::Private => "Private",
            Storage::Workgroup | Storage::Mailbox => "Workgroup",
            Storage::Buffer | Storage::Counters | Storage::Unsized if self.program.version >= 3 => {
                "StorageBuffer"
            }
            Storage::Buffer | Storage::Counters | Storage::Unsized | Storage::Uniform => "Uniform",
            Storage::PushConstant => "PushConstant",
            Storage::Input => "Input",
            Storage::Output => "Output",
        }
    }

    pub(super) fn is_laid_out(&self, var: Var) -> bool {
        matches!(self.class(var), "Uniform" | "StorageBuffer" | "PushConstant")
    }

    pub(super) fn has_slots(&self, var: Var) -> bool {
        self.program.stage.slots() > 1
            && matches!(self.program.variables[var].storage, Storage::Workgroup | Storage::Buffer)
    }

    /// The `OpVariable` of a variable in memory.
    pub(super) fn variable(&mut self, var: Var) -> Id {
        if let Some(id) = self.pointers[var] {
            return id;
        }
        let (variable, class) = (&self.program.variables[var], self.class(var));
        let mut ty = variable.ty.clone();
        if self.has_slots(var) {
            ty = Ty::Array(Box::new(ty), self.program.stage.slots());
        }
        let pointee = if self.is_laid_out(var) { self.block_type(var, ty) } else { self.ty(&ty) };
        let initializer =
            if variable.has_initializer { spaced(&[self.first_value(var)]) } else { String::new() };
        let id = if class == "Function" {
            let (ty, id) = (self.pointer_type(class, pointee), self.fresh());
            writeln!(self.locals, "{id} = OpVariable {ty} Function{initializer}").unwrap();
            id
        } else {
            self.global_variable(class, pointee, &initializer)
        };
        match class {
            "Uniform" | "StorageBuffer" => {
                self.decorate(id, "DescriptorSet 0");
                self.decorate(id, &format!("Binding {var}"));
            }
            "Input" | "Output" => {
                let next = &mut self.locations[usize::from(class == "Output")];
                let location = *next;
                *next += if let Ty::Array(_, count) = variable.ty { count } else { 1 };
                self.decorate(id, &format!("Location {location}"));
                let is_varying = (class == "Input") == (self.program.stage == Stage::Fragment);
                if is_varying && variable.ty.scalar().is_integer() {
                    self.decorate(id, "Flat");
                }
            }
            _ => {}
        }
        variable.decorations.iter().for_each(|decoration| self.decorate(id, decoration));
        self.pointers[var] = Some(id);
        id
    }

    fn block_type(&mut self, var: Var, member: Ty) -> Id {
        let storage = self.program.variables[var].storage;
        let mut member_id = self.laid_out_if(true, &member);
        if storage == Storage::Unsized {
            member_id = self.global(&format!("OpTypeRuntimeArray {member_id}"));
            self.decorate(member_id, &format!("ArrayStride {}", member.stride()));
        }
        let id = self.global(&format!("OpTypeStruct {member_id}"));
        let is_old_buffer = self.class(var) == "Uniform" && storage != Storage::Uniform;
        self.decorate(id, if is_old_buffer { "BufferBlock" } else { "Block" });
        self.lay_out(id, &[member]);
        id
    }
}

fn scalar_constant(opcode: &str, ty: Id, scalar: Scalar, payload: u64) -> String {
    match scalar {
        Scalar::Bool if payload & 1 == 1 => format!("{opcode}True {ty}"),
        Scalar::Bool => format!("{opcode}False {ty}"),
        _ => format!("{opcode} {ty} {}", literal(scalar, payload)),
    }
}

pub(super) fn literal(scalar: Scalar, payload: u64) -> String {
    let unused = 64 - scalar.bits();
    let float = f64::from_bits(payload);
    match scalar {
        Scalar::Bool | Scalar::Unsigned(_) => (payload << unused >> unused).to_string(),
        Scalar::Signed(_) => ((payload as i64) << unused >> unused).to_string(),
        Scalar::Float(_) if float.is_finite() => format!("{float:?}"),
        Scalar::Float(bits) => {
            let exponent = match bits {
                16 => 16,
                32 => 128,
                _ => 1024,
            };
            let digits = if float.is_nan() {
                "0x1.8"
            } else if float < 0.0 {
                "-0x1"
            } else {
                "0x1"
            };
            format!("{digits}p+{exponent}")
        }
    }
}
