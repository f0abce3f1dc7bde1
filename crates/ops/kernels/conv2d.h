// Forward convolution of NCHW images with KCYX filters. A work-item has one output position.
#pragma once
#include "prelude.h"

// Small, since the last layers of a network have few positions.
constexpr u32 CONV_GROUP = 64;
// The direct kernel applies this many filters to each input that it loads.
constexpr u32 FILTERS_PER_ITEM = 4;
// gfx12 gives a group's y and z 16 bits each, so longer axes loop with this stride.
constexpr u32 MAX_GROUPS_YZ = 65535;

// `Geometry` in src/conv2d/shape.rs, which keeps one image's offsets below 2^31.
struct Geometry {
  u32 images, channels, filters;
  struct Axis {
    u32 input, filter, output, padding, stride, dilation;
  } y, x;

  DEVICE u32 positions() const { return y.output * x.output; }
  DEVICE u32 plane() const { return y.input * x.input; }
  DEVICE u32 taps() const { return y.filter * x.filter; }
};

// The inputs under the filter at one output position.
struct Window {
  const Geometry &g;
  // In the padding before the image these wrap, so one comparison tests both ends.
  u32 top, left;

  DEVICE Window(const Geometry &g, u32 position)
      : g(g),
        top(position / g.x.output * g.y.stride - g.y.padding),
        left(position % g.x.output * g.x.stride - g.x.padding) {}

  template <typename Visit> DEVICE void each_input(const float *plane, Visit visit) const {
    for (u32 i = 0, y = top; i < g.y.filter; i++, y += g.y.dilation)
      for (u32 j = 0, x = left; j < g.x.filter; j++, x += g.x.dilation)
        visit(y < g.y.input && x < g.x.input ? plane[y * g.x.input + x] : 0.0f);
  }
};

// The grid's x counts positions, its y sets of filters, and its z images.
KERNEL(CONV_GROUP)
conv2d_direct(const float *__restrict input, const float *__restrict filter,
              float *__restrict output, Geometry g) {
  const u32 position = group_x() * CONV_GROUP + item_in_group();
  if (position >= g.positions()) return;
  const Window window(g, position);
  const u32 filter_len = g.channels * g.taps();
  for (u32 image = group_z(); image < g.images; image += MAX_GROUPS_YZ) {
    for (u32 first = group_y() * FILTERS_PER_ITEM; first < g.filters;
         first += MAX_GROUPS_YZ * FILTERS_PER_ITEM) {
      float sums[FILTERS_PER_ITEM] = {};
      const float *plane = input + u64(image) * (g.channels * g.plane());
      u32 tap = 0;
      for (u32 channel = 0; channel < g.channels; channel++, plane += g.plane()) {
        window.each_input(plane, [&](float value) {
#pragma unroll
          for (u32 i = 0; i < FILTERS_PER_ITEM; i++) {
            // A set that overhangs the last filter repeats it, and drops those sums.
            const u32 which = __builtin_elementwise_min(first + i, g.filters - 1);
            sums[i] += value * filter[which * filter_len + tap];
          }
          tap++;
        });
      }
      float *results = output + u64(image) * (g.filters * g.positions());
#pragma unroll
      for (u32 i = 0; i < FILTERS_PER_ITEM; i++)
        if (first + i < g.filters) results[(first + i) * g.positions() + position] = sums[i];
    }
  }
}

// Unfolds each image into a column-major matrix with a row for each position and a column for each
// channel and tap. The grid's x counts positions, its y channels, and its z all the images.
KERNEL(CONV_GROUP)
conv2d_unfold(const float *__restrict input, float *__restrict matrices, Geometry g) {
  const u32 position = group_x() * CONV_GROUP + item_in_group();
  if (position >= g.positions()) return;
  const Window window(g, position);
  for (u32 channel = group_y(); channel < g.channels; channel += MAX_GROUPS_YZ) {
    const u64 plane = u64(group_z()) * g.channels + channel;
    float *to = matrices + plane * g.taps() * g.positions() + position;
    window.each_input(input + plane * g.plane(), [&](float value) {
      *to = value;
      to += g.positions();
    });
  }
}
