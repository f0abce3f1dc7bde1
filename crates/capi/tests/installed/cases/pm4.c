// A graph that is built for PM4 gives the same results either way, and tells which way it runs.
// The argument is the expected way.
#include "rig.h"

int main(int argc, char **argv) {
  set_up();
  bool is_pm4 = argc == 2 && strcmp(argv[1], "pm4") == 0;
  uint32_t *values = uploaded((uint32_t[]){1, 2, 3}, 12), amount = 10;
  const uint32_t *words = NULL;
  size_t count = 0, length = 0;
  hsad_graph *graph;
  OK(hsad_graph_create(stream, &graph));
  for (int items = 1; items <= 2; items++)
    OK(hsad_graph_add(graph, kernel("add"), LINE(items), (void *[]){&values, &amount}, 2, NULL, 0, NULL));
  FAILS(INVALID_INPUT, "not built", hsad_graph_pm4(graph, &words, &count));
  OK(hsad_graph_build_pm4(graph));
  FAILS(INVALID_INPUT, "built already", hsad_graph_build_pm4(graph));

  uint32_t *flag = block(stream);
  OK(hsad_replay(stream, graph));
  OK(hsad_graph_set_arg(graph, 1, 1, &(uint32_t){100}, 4));
  OK(hsad_graph_set_grid(graph, 1, LINE(3)));
  OK(hsad_replay(stream, graph));
  release(flag);
  ASSERT(holds(values, (uint32_t[]){131, 112, 103}, 12));

  if (!is_pm4) {
    FAILS(UNSUPPORTED, "no gfx1100", hsad_graph_pm4(graph, &words, &count));
    FAILS(UNSUPPORTED, "no gfx1100", hsad_graph_pm4_text(graph, NULL, 0, &length));
    return 0;
  }
  // It begins and ends with a cache action.
  OK(hsad_graph_pm4(graph, &words, &count));
  ASSERT(words[0] == 0xc0065800 && words[count - 8] == 0xc0065800);
  OK(hsad_graph_pm4_text(graph, NULL, 0, &length));
  char text[length + 1], start[11];
  OK(hsad_graph_pm4_text(graph, text, sizeof text, &length));
  ASSERT(strlen(text) == length && strstr(text, "node=1 kernel=add items=[3, 1, 1]"));
  OK(hsad_graph_pm4_text(graph, start, sizeof start, &length));
  ASSERT(strcmp(start, "     0 ACQ") == 0 && length == sizeof text - 1);
}
