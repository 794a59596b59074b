// The formulas that run on SIMD vectors on a CPU and on single floats on a GPU.
//
// A compiler inlines vector instructions only into code built for the same instruction set, so
// this text is included once per set, and once for float. The includer supplies LOCKSTEP_FORMULA,
// splat(like, value), pick(condition, yes, no), exponential(x), logarithm(x), square_root(x) and
// hyperbolic_tangent(x).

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

template <class V>
LOCKSTEP_FORMULA V rectified(bool relu, V x) {
  return relu ? activate(Activation{}, x) : x;
}

template <class V>
LOCKSTEP_FORMULA V affine(V x, V center, V scale, V shift) {
  return (x - center) * scale + shift;
}

/// NormSlopes gives the offset and the slope.
template <class V>
LOCKSTEP_FORMULA V norm_gradient(V centered, V dy, V offset, V slope, V scale) {
  return (dy - offset - centered * slope) * scale;
}

template <class V>
LOCKSTEP_FORMULA V response_base(ResponseRule rule, V squares) {
  return splat(squares, rule.k) +
         splat(squares, rule.alpha / static_cast<float>(rule.size)) * squares;
}

template <class V>
LOCKSTEP_FORMULA V response_factor(ResponseRule rule, V base) {
  return exponential(splat(base, -rule.beta) * logarithm(base));
}

/// `terms` adds up dy y / base over the channels whose windows hold this one.
template <class V>
LOCKSTEP_FORMULA V response_gradient(ResponseRule rule, V x, V dy, V factor, V terms) {
  const float weight = 2 * rule.alpha * rule.beta / static_cast<float>(rule.size);
  return dy * factor - splat(x, weight) * x * terms;
}

/// `target` is the class's share of the row's Target.
template <class V>
LOCKSTEP_FORMULA V cross_entropy_gradient(V logit, V target, Softmax softmax, float weight) {
  const V probability =
      exponential(logit - splat(logit, softmax.largest)) / splat(logit, softmax.sum);
  return (probability - target) * splat(logit, weight);
}

template <class V>
LOCKSTEP_FORMULA V towards(V from, V to, float share) {
  return share == 1 ? to : from + splat(from, share) * (to - from);
}

/// Advances the moments, and gives what the weight loses per unit of rate. The rules are PyTorch's,
/// in which no moment holds the learning rate; LARS is You, Gitman and Ginsburg's, and LAMB that of
/// You and others.
template <class V>
LOCKSTEP_FORMULA V step_direction(const SolverRule& rule, const StepFactors& factors, V gradient,
                                  V weight, V& first, V& second) {
  using Kind = SolverRule::Kind;
  if (factors.statistic) return weight - gradient;
  const V epsilon = splat(weight, rule.epsilon);
  const V trust = splat(weight, factors.trust);
  const V decay = splat(weight, factors.weight_decay) * weight;
  const bool decays_apart = rule.kind == Kind::adamw || rule.kind == Kind::lamb;
  V step = gradient * splat(weight, factors.gradient_factor);
  if (!decays_apart) step = step + decay;

  if (rule.has_second_moment()) {
    second = rule.kind == Kind::adagrad ? second + step * step
                                        : towards(second, step * step, factors.second_gain);
  }
  if (rule.like_adam()) {
    first = towards(first, step, factors.first_gain);
    step = first * splat(weight, factors.first_correction) /
           (square_root(second * splat(weight, factors.second_correction)) + epsilon);
    return decays_apart ? (step + decay) * trust : step;
  }
  step = rule.has_second_moment() ? step / (square_root(second) + epsilon) : step * trust;
  const V momentum = splat(weight, rule.momentum);
  first = momentum * first + step;
  return rule.nesterov ? step + momentum * first : first;
}
