#pragma once

#include <memory>

#include "comm/world.h"

namespace lockstep {

/// Hands out work to ranks that are otherwise apart. A thread of rank 0 answers, so no rank is set
/// aside, and by messages, since one-sided windows may not span nodes. It also passes a request to
/// stop from any rank on to all, as SIGUSR1. Every rank must make it and call `finish`.
class Dispatcher {
 public:
  explicit Dispatcher(const World& world);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher();

  /// The lowest number, from 0, that no rank has drawn.
  int draw();
  /// Sleeps until every rank has called it.
  void finish();

 private:
  class Line;

  std::unique_ptr<Line> line_;  ///< Null in a world of one.
  int drawn_alone_ = 0;
};

}  // namespace lockstep
