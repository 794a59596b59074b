// The formulas that run on SIMD vectors on a CPU and on single floats on a GPU.
//
// A compiler inlines vector instructions only into code built for the same instruction set, so
// this text is included once per set, and once for float. The includer supplies LOCKSTEP_FORMULA,
// splat(like, value), pick(condition, yes, no), exponential(x), logarithm(x), square_root(x),
// hyperbolic_tangent(x), sine(x) and cosine(x).

template <class V>
LOCKSTEP_FORMULA V magnitude(V x) {
  return pick(x < splat(x, 0), splat(x, 0) - x, x);
}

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
  const V t = one / (one + magnitude(x) * splat(x, 0.3275911F * 0.70710678F));
  V series = splat(x, 1.061405429F) * t + splat(x, -1.453152027F);
  series = series * t + splat(x, 1.421413741F);
  series = series * t + splat(x, -0.284496736F);
  series = series * t + splat(x, 0.254829592F);
  const V tail = splat(x, 0.5F) * series * t * bell(x);
  return pick(x < zero, tail, one - tail);
}

template <class V>
LOCKSTEP_FORMULA V rectified(bool relu, V x) {
  return relu ? pick(x < splat(x, 0), splat(x, 0), x) : x;
}

/// A NaN stays one.
template <class V>
LOCKSTEP_FORMULA V sign_of(V x) {
  const V zero = splat(x, 0);
  return pick(x < zero, splat(x, -1), pick(x > zero, splat(x, 1), x));
}

template <class V>
LOCKSTEP_FORMULA V clamped(V x, float least, float most) {
  return pick(x < splat(x, least), splat(x, least), pick(x > splat(x, most), splat(x, most), x));
}

/// Its value, or its slope. The loop's length is fixed so that a GPU keeps the knots in registers.
template <class V>
LOCKSTEP_FORMULA V piecewise(const Activation& activation, V x, bool slope) {
  V result = splat(x, slope ? 0 : activation.knots[0].y);
  for (int i = 0; i < Activation::most_knots; ++i) {
    if (i >= activation.knot_count) continue;
    const Activation::Knot knot = activation.knots[i];
    const V rise = splat(x, knot.slope);
    result = pick(x < splat(x, knot.x), result,
                  slope ? rise : splat(x, knot.y) + rise * (x - splat(x, knot.x)));
  }
  return result;
}

/// An Activation's f.
template <class V>
LOCKSTEP_FORMULA V curve(const Activation& activation, V x) {
  const V zero = splat(x, 0);
  const V one = splat(x, 1);
  switch (activation.kind) {
    case Activation::Kind::relu:
      return rectified(true, x);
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
    case Activation::Kind::identity:
      return x;
    case Activation::Kind::gaussian:
      return exponential(zero - x * x);
    case Activation::Kind::softsign:
      return x / (one + magnitude(x));
    case Activation::Kind::sin:
      return sine(x);
    case Activation::Kind::cos:
      return cosine(x);
    case Activation::Kind::abs:
      return magnitude(x);
    case Activation::Kind::softplus:
      return rectified(true, x) + logarithm(one + exponential(zero - magnitude(x)));
    case Activation::Kind::elu:
      return pick(x < zero, (exponential(x) - one) * splat(x, activation.negative_slope), x);
    case Activation::Kind::piecewise:
      return piecewise(activation, x, false);
  }
  return x;
}

/// dy times the slope of f. `at` is f's value or its argument, as Activation::slope_from_value
/// says.
template <class V>
LOCKSTEP_FORMULA V curve_gradient(const Activation& activation, V at, V dy) {
  const V zero = splat(dy, 0);
  const V one = splat(dy, 1);
  switch (activation.kind) {
    case Activation::Kind::relu:
      return pick(at > zero, dy, zero);
    case Activation::Kind::leaky_relu:
      return pick(at > zero, dy, dy * splat(dy, activation.negative_slope));
    case Activation::Kind::sigmoid:
      return dy * at * (one - at);
    case Activation::Kind::tanh:
      return dy * (one - at * at);
    case Activation::Kind::gelu:
      return dy * (normal_distribution(at) + at * bell(at) * splat(dy, 0.39894228F));
    case Activation::Kind::silu: {
      const V gate = logistic(at);
      return dy * gate * (one + at * (one - gate));
    }
    case Activation::Kind::identity:
      return dy;
    case Activation::Kind::gaussian:
      return dy * splat(dy, -2) * at * exponential(zero - at * at);
    case Activation::Kind::softsign:
      return dy / ((one + magnitude(at)) * (one + magnitude(at)));
    case Activation::Kind::sin:
      return dy * cosine(at);
    case Activation::Kind::cos:
      return zero - dy * sine(at);
    case Activation::Kind::abs:
      return dy * sign_of(at);
    case Activation::Kind::softplus:
      return dy * logistic(at);
    case Activation::Kind::elu:
      return pick(at > zero, dy, dy * exponential(at) * splat(dy, activation.negative_slope));
    case Activation::Kind::piecewise:
      return dy * piecewise(activation, at, true);
  }
  return dy;
}

template <class V>
LOCKSTEP_FORMULA V activate(const Activation& activation, V x) {
  const bool plain = activation.plain();
  if (!plain) x = clamped(x * splat(x, activation.steepness), -activation.limit, activation.limit);
  const V y = curve(activation, x);
  return plain ? y : y * splat(x, activation.gain) + splat(x, activation.shift);
}

/// `kept` is the output or the input, as Activation::keeps_output says.
template <class V>
LOCKSTEP_FORMULA V activation_gradient(const Activation& activation, V kept, V dy) {
  if (!activation.plain()) {
    kept = kept * splat(dy, activation.steepness);
    dy = pick(magnitude(kept) > splat(dy, activation.limit), splat(dy, 0),
              dy * splat(dy, activation.gain * activation.steepness));
    kept = clamped(kept, -activation.limit, activation.limit);
    if (activation.kind == Activation::Kind::sigmoid) kept = logistic(kept);
    if (activation.kind == Activation::Kind::tanh) kept = hyperbolic_tangent(kept);
  }
  return curve_gradient(activation, kept, dy);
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
  return splat(squares, rule.k) + splat(squares, rule.alpha / rule.cells()) * squares;
}

template <class V>
LOCKSTEP_FORMULA V response_factor(ResponseRule rule, V base) {
  // The usual power is two square roots, which cost a fraction of a logarithm and an exponential.
  if (rule.beta == 0.75F) {
    const V root = square_root(base);
    return splat(base, 1) / (root * square_root(root));
  }
  return exponential(splat(base, -rule.beta) * logarithm(base));
}

/// `terms` adds up dy y / base over the channels whose windows hold this one.
template <class V>
LOCKSTEP_FORMULA V response_gradient(ResponseRule rule, V x, V dy, V factor, V terms) {
  const float weight = 2 * rule.alpha * rule.beta / rule.cells();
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

/// iRPROP-, of Igel and Hüsken: a weight stays put for the step after its gradient turns.
template <class V>
LOCKSTEP_FORMULA V resilient_step(const SolverRule& rule, const StepFactors& factors, V gradient,
                                  V& last_gradient, V& size) {
  const V zero = splat(size, 0);
  const V agreement = sign_of(gradient) * sign_of(last_gradient);
  if (factors.starting) size = splat(size, factors.trust);
  size = size * pick(agreement < zero, splat(size, rule.shrink),
                     pick(agreement > zero, splat(size, rule.growth), splat(size, 1)));
  size = clamped(size, rule.least_step, rule.largest_step);
  last_gradient = pick(agreement < zero, zero, gradient);
  return sign_of(last_gradient) * size;
}

/// Advances the moments, and gives what the weight loses per unit of rate. The rules are PyTorch's,
/// in which no moment holds the learning rate unless `trust` brings it in; LARS is You, Gitman and
/// Ginsburg's, and LAMB that of You and others.
template <class V>
LOCKSTEP_FORMULA V step_direction(const SolverRule& rule, const StepFactors& factors, V gradient,
                                  V weight, V& first, V& second) {
  using Kind = SolverRule::Kind;
  if (factors.statistic) return weight - gradient;
  const V epsilon = splat(weight, factors.epsilon);
  const V trust = splat(weight, factors.trust);
  const V decay = splat(weight, factors.weight_decay) * (rule.l1_decay ? sign_of(weight) : weight);
  const bool decays_apart = rule.kind == Kind::adamw || rule.kind == Kind::lamb;
  V step = gradient * splat(weight, factors.gradient_factor);
  if (!decays_apart) step = step + decay;
  if (rule.kind == Kind::rprop) return resilient_step(rule, factors, step, first, second);

  if (rule.has_second_moment()) {
    second = rule.kind == Kind::adagrad ? second + step * step
                                        : towards(second, step * step, factors.second_gain);
  }
  if (rule.kind == Kind::adadelta) {
    step = step * square_root((first + epsilon) / (second + epsilon));
    first = towards(first, step * step, factors.second_gain);
    return step;
  }
  if (rule.like_adam()) {
    first = towards(first, step, factors.first_gain);
    step = first * splat(weight, factors.first_correction) /
           (square_root(second * splat(weight, factors.second_correction)) + epsilon);
    return decays_apart ? (step + decay) * trust : step;
  }
  step = rule.has_second_moment() ? step / (square_root(second) + epsilon) : step * trust;
  const V momentum = splat(weight, factors.momentum);
  first = momentum * first + step;
  return rule.nesterov ? step + momentum * first : first;
}
