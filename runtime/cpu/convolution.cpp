#include "runtime/cpu/group_products.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/onednn.h"
#include "runtime/cpu/patch_convolution.h"
#include "runtime/cpu/sparse_convolution.h"
#include "runtime/cpu/thin_convolution.h"
#include "runtime/cpu/winograd.h"

namespace lockstep::cpu {
namespace {

using Description = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;
constexpr auto f32 = dnnl::memory::data_type::f32;
constexpr auto direct = dnnl::algorithm::convolution_direct;

/// A convolution in oneDNN's terms.
struct Geometry {
  Geometry(const Convolution& conv, DataType activations, DataType weights) {
    const auto& [rows, columns] = conv.window;
    const auto type = type_of(activations);
    x = {{conv.batch, conv.in_channels, rows.input, columns.input}, type, Tag::nhwc};
    y = {{conv.batch, conv.out_channels, rows.output, columns.output}, type, Tag::nhwc};
    Dims dims{conv.out_channels / conv.groups, conv.in_channels / conv.groups, rows.kernel,
              columns.kernel};
    if (conv.groups > 1) dims.insert(dims.begin(), conv.groups);
    weight = {dims, type_of(weights), conv.groups > 1 ? Tag::gohwi : Tag::ohwi};
    any_weight = {dims, type, Tag::any};
    any_dweight = {dims, f32, Tag::any};
    strides = {rows.stride, columns.stride};
    gaps = {rows.dilation - 1, columns.dilation - 1};
    padding = {rows.padding, columns.padding};
  }

  dnnl::convolution_forward::primitive_desc forward(const Description& bias = {}, bool relu = false,
                                                    bool residual = false) const {
    return {engine(),   dnnl::prop_kind::forward_training,
            direct,     x,
            any_weight, bias,
            y,          strides,
            gaps,       padding,
            padding,    attributes(relu, residual ? y : Description())};
  }

  Description x, y, weight, any_weight, any_dweight;
  Dims strides, gaps, padding;
};

Description bias_of(const ConvForward& op) {
  return op.bias ? Description({op.conv.out_channels}, f32, Tag::x) : Description();
}

dnnl::convolution_forward::primitive_desc forward_of(const ConvForward& op, const Geometry& g) {
  return g.forward(bias_of(op), op.relu, static_cast<bool>(op.residual));
}

bool runs_thin(const ConvForward& op) { return is_thin(op.conv) && !op.residual; }

bool runs_group_products(const ConvForward& op) {
  return is_group_products(op.conv) && !op.residual;
}

template <class AnyOp>
bool runs_winograd(const AnyOp& op) {
  return op.type() == DataType::float32 && winograd_pays(op.conv);
}

/// In backward, skipping zeros gains less than Winograd does unless the transforms weigh much.
template <class AnyOp>
bool runs_winograd_backward(const AnyOp& op) {
  return runs_winograd(op) && (!sparse_pays(op.conv) || op.conv.in_channels >= 32);
}

}  // namespace

std::size_t packed_bytes(const ConvForward& op) {
  if (runs_winograd(op)) return winograd_packed_bytes(op.conv);
  if (runs_thin(op) || runs_group_products(op) || !multiplies(op.type())) return 0;
  return forward_of(op, {op.conv, op.type(), op.weight.type}).weights_desc().get_size();
}

Kernel prepare(const PackWeights& op) {
  const ConvForward& reader = op.reader;
  if (runs_winograd(reader)) return prepare_winograd(op);
  const Geometry g(reader.conv, reader.type(), reader.weight.type);
  const Description packed = forward_of(reader, g).weights_desc();
  return primitive_kernel(
      dnnl::reorder::primitive_desc(engine(), g.weight, engine(), packed, attributes()),
      {{DNNL_ARG_FROM, reader.weight, g.weight}, {DNNL_ARG_TO, reader.packed, packed}});
}

Kernel prepare(const ConvForward& op) {
  if (runs_group_products(op)) return prepare_group_products(op);
  if (runs_winograd(op)) return prepare_winograd(op);
  if (runs_thin(op) || !multiplies(op.type())) {
    if (op.type() != DataType::float32) return through_fp32(op);
    return prepare_thin(op);
  }
  const Geometry g(op.conv, op.type(), op.weight.type);
  const auto primitive = forward_of(op, g);
  const Description wanted = primitive.weights_desc();
  return primitive_kernel(primitive, {{DNNL_ARG_SRC, op.x, g.x},
                                      {DNNL_ARG_WEIGHTS, op.packed ? op.packed : op.weight,
                                       op.packed ? wanted : g.weight, wanted},
                                      {DNNL_ARG_BIAS, op.bias, bias_of(op)},
                                      {residual_role, op.residual, g.y},
                                      {DNNL_ARG_DST, op.y, g.y}});
}

Kernel prepare(const ConvMoments& op) { return in_sequence({prepare(op.conv), prepare(op.sums)}); }

Kernel prepare(const ConvBackwardData& op) {
  if (is_group_products(op.conv)) return prepare_group_products(op);
  if (runs_winograd_backward(op)) return prepare_winograd(op);
  if (sparse_pays(op.conv) || !multiplies(op.type())) {
    if (op.type() != DataType::float32) return through_fp32(op);
    return prepare_sparse(op);
  }
  const Geometry g(op.conv, op.type(), op.weight.type);
  const dnnl::convolution_backward_data::primitive_desc primitive(
      engine(), direct, g.x, g.any_weight, g.y, g.strides, g.gaps, g.padding, g.padding,
      g.forward(), attributes());
  return primitive_kernel(primitive,
                          {{DNNL_ARG_DIFF_DST, op.dy, g.y},
                           {DNNL_ARG_WEIGHTS, op.weight, g.weight, primitive.weights_desc()},
                           {DNNL_ARG_DIFF_SRC, op.dx, g.x}});
}

Kernel prepare(const ConvBackwardWeights& op) {
  if (is_group_products(op.conv)) return prepare_group_products(op);
  if (runs_winograd_backward(op)) return prepare_winograd(op);
  const bool thin = is_thin(op.conv);
  const bool sparse = sparse_pays(op.conv);
  if (thin || sparse || !multiplies(op.type())) {
    if (op.type() != DataType::float32) return through_fp32(op);
    // Where both apply, short filters give too little work to each nonzero that has to be found.
    return thin && (!sparse || op.conv.taps() < 128) ? prepare_thin(op) : prepare_sparse(op);
  }
  if (patches_pay(op.conv)) return prepare_patches(op);
  const Geometry g(op.conv, op.type(), op.dweight.type);
  const dnnl::convolution_backward_weights::primitive_desc primitive(
      engine(), direct, g.x, g.any_dweight, g.y, g.strides, g.gaps, g.padding, g.padding,
      g.forward(), attributes());
  return primitive_kernel(primitive, {{DNNL_ARG_SRC, op.x, g.x},
                                      {DNNL_ARG_DIFF_DST, op.dy, g.y},
                                      {DNNL_ARG_DIFF_WEIGHTS, op.dweight, g.weight,
                                       primitive.diff_weights_desc(), true}});
}

}  // namespace lockstep::cpu
