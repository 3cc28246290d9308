//! Which location, component or built-in each scalar of an interface variable is.

use spirhone_ir::{Id, Scalar};
use spirhone_spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};

use super::types::{Traced, is_array, traced};
use super::{Lowerer, Result};
use crate::place::Port;
use crate::program::Wire;

/// Where the next scalar of an interface variable goes.
#[derive(Clone, Copy)]
struct Cursor {
    port: Port,
    vertex: u32,
    shared: bool,
}

impl Lowerer<'_> {
    pub(super) fn wires(&mut self, id: Id, class: StorageClass, ty: Id) -> Result<Vec<Wire>> {
        use {BuiltIn as B, ExecutionModel as M};
        let (m, model, own) = (self.m, self.program.model, traced(self.m, id, None).remove(0));
        let element = if is_array(m, ty) { m.arg(ty, 0) } else { ty };
        let patch =
            own.patch || traced(m, element, Some(m.args(element).len())).iter().any(|member| member.patch);
        let per_vertex = !patch
            && own
                .built_in
                .is_none_or(|b| matches!(b, B::Position | B::PointSize | B::ClipDistance | B::CullDistance));
        let arrayed = is_array(m, ty)
            && match (class, model) {
                (StorageClass::Input, M::TessellationControl | M::TessellationEvaluation | M::Geometry) => {
                    per_vertex
                }
                (StorageClass::Input, M::Fragment) => m.has_decoration(id, Decoration::PerVertexKHR),
                (StorageClass::Output, M::TessellationControl) => per_vertex,
                (StorageClass::Output, M::MeshEXT | M::MeshNV) => true,
                _ => false,
            };
        let port = match class {
            StorageClass::Input | StorageClass::Output => Port::Location {
                location: 0,
                component: 0,
                index: m.decoration_value(id, Decoration::Index).unwrap_or(0),
            },
            StorageClass::HitAttributeKHR => Port::HitAttribute(0),
            _ => Port::Payload(0),
        };
        let shared = arrayed || patch || class == StorageClass::TaskPayloadWorkgroupEXT;
        let (mut wires, layout) = (Vec::new(), self.value_layout(ty)?);
        for vertex in 0..if arrayed { layout.length(0, 0) as u32 } else { 1 } {
            self.wire(
                if arrayed { element } else { ty },
                &own,
                &mut Cursor { port, vertex, shared },
                &mut wires,
            )?;
        }
        Ok(wires)
    }

    /// Recurses no deeper than the type's layout, which is bounded.
    fn wire(&mut self, ty: Id, own: &Traced, at: &mut Cursor, wires: &mut Vec<Wire>) -> Result<()> {
        let (m, outer) = (self.m, *at);
        if let Port::Location { location, component, .. } = &mut at.port {
            *location = own.location.unwrap_or(*location);
            *component = own.component.unwrap_or(*component);
        }
        if let Some(built_in) = own.built_in {
            use BuiltIn as B;
            at.port = Port::BuiltIn { built_in, element: 0 };
            at.shared |= matches!(
                built_in,
                B::InstanceIndex | B::BaseVertex | B::BaseInstance | B::DrawIndex | B::ViewIndex
            );
            at.shared |= matches!(
                built_in,
                B::PrimitiveId | B::FrontFacing | B::Layer | B::ViewportIndex | B::LaunchSizeKHR
            );
        }
        at.shared |= own.flat && self.program.model == ExecutionModel::Fragment;
        let layout = self.value_layout(ty)?;
        match m.op(ty) {
            _ if layout.leaves == 0 => {}
            Op::TypeStruct => {
                for (member, &ty) in traced(m, ty, Some(m.args(ty).len())).iter().zip(m.args(ty)) {
                    self.wire(ty, member, at, wires)?;
                }
            }
            Op::TypeArray | Op::TypeMatrix => {
                let each = Traced { component: own.component, ..Traced::default() };
                (0..layout.length(0, 0)).try_for_each(|_| self.wire(m.arg(ty, 0), &each, at, wires))?;
            }
            _ => {
                layout.visit(0, 0, &mut |_, leaf| {
                    wires.push(Wire {
                        port: at.port,
                        vertex: at.vertex,
                        scalar: leaf.scalar,
                        shared: at.shared,
                    });
                    at.advance(leaf.scalar);
                });
                if let Port::Location { location, component: component @ 1.., .. } = &mut at.port {
                    (*location, *component) = (location.wrapping_add(1), 0);
                }
            }
        }
        at.shared = outer.shared;
        if own.built_in.is_some() {
            at.port = outer.port;
        }
        Ok(())
    }
}

impl Cursor {
    fn advance(&mut self, scalar: Scalar) {
        match &mut self.port {
            Port::Location { location, component, .. } => {
                let next = *component % 4 + scalar.bits().div_ceil(32);
                (*location, *component) = (location.wrapping_add(next / 4), next % 4);
            }
            Port::BuiltIn { element, .. } | Port::Payload(element) | Port::HitAttribute(element) => {
                *element += 1
            }
        }
    }
}
