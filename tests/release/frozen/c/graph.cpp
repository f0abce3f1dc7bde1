// Records a graph with packed arguments, patches it between replays, and copies the result out on
// a second stream. The handles are held by std::unique_ptr.
//
//   c++ -std=c++17 graph.cpp $(pkg-config --cflags --libs hsa-dispatch) -o graph
//   HSA_DISPATCH_DEVICE=auto ./graph saxpy.hsaco
#include <hsad.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <stdexcept>

namespace {

constexpr uint32_t N = 1024;

void check(hsad_status status) {
  if (status != HSAD_OK) throw std::runtime_error(hsad_last_error());
}

// Calls a function whose last parameter receives something that `destroy` releases.
template <typename T, typename Create, typename... Args>
auto own(hsad_status (*destroy)(T *), Create create, Args... args) {
  T *handle;
  check(create(args..., &handle));
  return std::unique_ptr<T, decltype(destroy)>(handle, destroy);
}

struct Saxpy {
  float a;
  const void *x;
  void *y;
  uint32_t n;
};

bool run(const char *path) {
  const hsad_gpu *gpu;
  check(hsad_gpu_get(0, &gpu));
  auto module = own(hsad_module_destroy, hsad_module_load, gpu, path);
  auto kernel = own(hsad_kernel_destroy, hsad_module_kernel, module.get(), "saxpy");
  auto compute = own(hsad_stream_destroy, hsad_stream_create, gpu, nullptr);
  auto transfer = own(hsad_stream_destroy, hsad_stream_create, gpu, nullptr);

  auto filled = [&](float value) {
    auto memory = own(hsad_free, hsad_alloc, gpu, N * sizeof value);
    check(hsad_fill(compute.get(), memory.get(), N, &value, sizeof value));
    return memory;
  };
  auto x = filled(1), y = filled(0), z = filled(0);

  hsad_grid grid{};
  grid.struct_size = sizeof grid;
  grid.dimensions = 1;
  grid.items[0] = N;
  grid.group_size[0] = 256;

  // y += a x, and then z += y.
  auto graph = own(hsad_graph_destroy, hsad_graph_create, compute.get());
  auto add = [&](Saxpy args) {
    size_t node;
    check(hsad_graph_add_packed(graph.get(), kernel.get(), &grid, &args, sizeof args, nullptr, 0,
                                &node));
    return node;
  };
  const size_t first = add({0, x.get(), y.get(), N});
  add({1, y.get(), z.get(), N});
  check(hsad_graph_build(graph.get()));

  for (float a : {1, 2, 3}) {
    check(hsad_graph_set_arg(graph.get(), first, 0, &a, sizeof a));
    check(hsad_replay(compute.get(), graph.get()));
  }

  auto computed = own(hsad_event_destroy, hsad_stream_record, compute.get());
  auto pinned = own(hsad_free, hsad_alloc_host, gpu, N * sizeof(float));
  check(hsad_stream_wait(transfer.get(), computed.get()));
  check(hsad_copy(transfer.get(), pinned.get(), z.get(), N * sizeof(float)));
  check(hsad_stream_synchronize(transfer.get()));

  const auto *values = static_cast<const float *>(pinned.get());
  const auto right = std::count(values, values + N, 1 + 3 + 6);
  std::cout << right << " of " << N << " values are right\n";
  return right == N;
}

}  // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " saxpy.hsaco\n";
    return 2;
  }
  try {
    return run(argv[1]) ? 0 : 1;
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
