#include "runtime/cpu/group_products.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/methods.h"
#include "runtime/cpu/narrow_convolution.h"
#include "runtime/cpu/onednn.h"
#include "runtime/cpu/sparse_product.h"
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

Kernel by_library(const ConvForward& op) {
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

Kernel by_library(const ConvBackwardData& op) {
  const Geometry g(op.conv, op.type(), op.weight.type);
  const dnnl::convolution_backward_data::primitive_desc primitive(
      engine(), direct, g.x, g.any_weight, g.y, g.strides, g.gaps, g.padding, g.padding,
      g.forward(), attributes());
  return primitive_kernel(primitive,
                          {{DNNL_ARG_DIFF_DST, op.dy, g.y},
                           {DNNL_ARG_WEIGHTS, op.weight, g.weight, primitive.weights_desc()},
                           {DNNL_ARG_DIFF_SRC, op.dx, g.x}});
}

Kernel by_library(const ConvBackwardWeights& op) {
  const Geometry g(op.conv, op.type(), op.dweight.type);
  const dnnl::convolution_backward_weights::primitive_desc primitive(
      engine(), direct, g.x, g.any_dweight, g.y, g.strides, g.gaps, g.padding, g.padding,
      g.forward(), attributes());
  return primitive_kernel(primitive, {{DNNL_ARG_SRC, op.x, g.x},
                                      {DNNL_ARG_DIFF_DST, op.dy, g.y},
                                      {DNNL_ARG_DIFF_WEIGHTS, op.dweight, g.weight,
                                       primitive.diff_weights_desc(), true}});
}

Matrix patches(const Convolution& conv, const View& x) {
  return {x, conv.in_channels, conv.window};
}

SparseProduct product_of(const ConvForward& op) {
  const Convolution& conv = op.conv;
  return {conv.pixels(),
          conv.out_channels,
          conv.taps(),
          patches(conv, op.x),
          Matrix{op.weight, conv.taps()}.turned(),
          {op.y, conv.out_channels},
          op.bias,
          op.residual,
          op.relu,
          op.packed};
}

SparseProduct product_of(const ConvBackwardData& op) {
  const Convolution& conv = op.conv;
  return {conv.pixels(),
          conv.taps(),
          conv.out_channels,
          {op.dy, conv.out_channels},
          {op.weight, conv.taps()},
          patches(conv, op.dx)};
}

/// The sparser of the two goes first.
SparseProduct product_of(const ConvBackwardWeights& op) {
  const Convolution& conv = op.conv;
  const Matrix x = patches(conv, op.x);
  const Matrix dy{op.dy, conv.out_channels};
  const Matrix dweight{op.dweight, conv.taps()};
  if (conv.x_density < conv.dy_density) {
    return {conv.taps(), conv.out_channels, conv.pixels(), x.turned(), dy, dweight.turned()};
  }
  return {conv.out_channels, conv.taps(), conv.pixels(), dy.turned(), x, dweight};
}

bool has_fp32_weights(const auto& op) { return op.weight.type == DataType::float32; }
bool has_fp32_weights(const ConvBackwardWeights& op) {
  return op.dweight.type == DataType::float32;
}

template <class AnyOp>
Kernel by_method(const AnyOp& op) {
  const Method method = method_for(op);
  if (method == Method::library && multiplies(op.type())) return by_library(op);
  // These widen activations as they read them.
  if (has_fp32_weights(op)) {
    if (method == Method::winograd && op.type() != DataType::float16) return prepare_winograd(op);
    if (method == Method::narrow) return prepare_narrow(op);
    if constexpr (!std::is_same_v<AnyOp, ConvBackwardData>) {
      if (method == Method::thin) return prepare_thin(op);
    }
  }
  if (op.type() != DataType::float32) return through_fp32(op);
  if (method == Method::group_products) return prepare_group_products(op);
  return prepare_sparse(product_of(op));
}

}  // namespace

std::size_t packed_bytes(const ConvForward& op) {
  const Method method = method_for(op);
  if (method == Method::winograd) return winograd_packed_bytes(op.conv);
  if (method == Method::sparse) return packed_bytes(product_of(op));
  if (method != Method::library || !multiplies(op.type())) return 0;
  return forward_of(op, {op.conv, op.type(), op.weight.type}).weights_desc().get_size();
}

Kernel prepare(const PackWeights& op) {
  const ConvForward& reader = op.reader;
  if (method_for(reader) == Method::winograd) return prepare_winograd(op);
  if (method_for(reader) == Method::sparse) return prepare_packing(product_of(reader));
  const Geometry g(reader.conv, reader.type(), reader.weight.type);
  const Description packed = forward_of(reader, g).weights_desc();
  return primitive_kernel(
      dnnl::reorder::primitive_desc(engine(), g.weight, engine(), packed, attributes()),
      {{DNNL_ARG_FROM, reader.weight, g.weight}, {DNNL_ARG_TO, reader.packed, packed}});
}

Kernel prepare(const ConvForward& op) { return by_method(op); }
Kernel prepare(const ConvBackwardData& op) { return by_method(op); }
Kernel prepare(const ConvBackwardWeights& op) { return by_method(op); }
Kernel prepare(const ConvMoments& op) { return in_sequence({prepare(op.conv), prepare(op.sums)}); }

}  // namespace lockstep::cpu
