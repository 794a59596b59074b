// The formulas that run on SIMD vectors on a CPU and on single floats on a GPU.
//
// A compiler inlines vector instructions only into code built for the same instruction set, so
// this text is included once per set, and once for float. The includer supplies LOCKSTEP_FORMULA,
// splat(like, value), pick(condition, yes, no), exponential(x) and hyperbolic_tangent(x).

template <class V>
LOCKSTEP_FORMULA V logistic(V x) {
  const V one = splat(x, 1);
  return one / (one + exponential(splat(x, 0) - x));
}

template <class V>
LOCKSTEP_FORMULA V bell(V x) {
  return exponential(x * x * splat(x, -0.5F));
}

/// Abramowitz and Stegun's formula 7.1.26 for erf, good to 1.5e-7.
template <class V>
LOCKSTEP_FORMULA V normal_distribution(V x) {
  const V zero = splat(x, 0);
  const V one = splat(x, 1);
  const V t = one / (one + pick(x < zero, zero - x, x) * splat(x, 0.3275911F * 0.70710678F));
  V series = splat(x, 1.061405429F) * t + splat(x, -1.453152027F);
  series = series * t + splat(x, 1.421413741F);
  series = series * t + splat(x, -0.284496736F);
  series = series * t + splat(x, 0.254829592F);
  const V tail = splat(x, 0.5F) * series * t * bell(x);
  return pick(x < zero, tail, one - tail);
}

template <class V>
LOCKSTEP_FORMULA V activate(Activation activation, V x) {
  const V zero = splat(x, 0);
  switch (activation.kind) {
    case Activation::Kind::relu:
      return pick(x < zero, zero, x);
    case Activation::Kind::leaky_relu:
      return pick(x < zero, x * splat(x, activation.negative_slope), x);
    case Activation::Kind::sigmoid:
      return logistic(x);
    case Activation::Kind::tanh:
      return hyperbolic_tangent(x);
    case Activation::Kind::gelu:
      return x * normal_distribution(x);
    case Activation::Kind::silu:
      return x * logistic(x);
  }
  return x;
}

/// `kept` is the output or the input, as Activation::keeps_output says.
template <class V>
LOCKSTEP_FORMULA V activation_gradient(Activation activation, V kept, V dy) {
  const V zero = splat(dy, 0);
  const V one = splat(dy, 1);
  switch (activation.kind) {
    case Activation::Kind::relu:
      return pick(kept > zero, dy, zero);
    case Activation::Kind::leaky_relu:
      return pick(kept > zero, dy, dy * splat(dy, activation.negative_slope));
    case Activation::Kind::sigmoid:
      return dy * kept * (one - kept);
    case Activation::Kind::tanh:
      return dy * (one - kept * kept);
    case Activation::Kind::gelu:
      return dy * (normal_distribution(kept) + kept * bell(kept) * splat(dy, 0.39894228F));
    case Activation::Kind::silu: {
      const V gate = logistic(kept);
      return dy * gate * (one + kept * (one - gate));
    }
  }
  return dy;
}

/// `target` is 1 for the sample's label and 0 for the other classes.
template <class V>
LOCKSTEP_FORMULA V cross_entropy_gradient(V logit, V target, float largest, float sum,
                                          float sample_weight) {
  const V probability = exponential(logit - splat(logit, largest)) / splat(logit, sum);
  return (probability - target) * splat(logit, sample_weight);
}

/// PyTorch's rule, in which the velocity leaves out the learning rate.
template <class V>
LOCKSTEP_FORMULA void sgd_step(SgdRule rule, float learning_rate, V gradient, V& velocity,
                               V& weight) {
  const V momentum = splat(weight, rule.momentum);
  const V decayed = gradient + splat(weight, rule.weight_decay) * weight;
  velocity = momentum * velocity + decayed;
  const V direction = rule.nesterov ? decayed + momentum * velocity : velocity;
  weight = weight - splat(weight, learning_rate) * direction;
}
