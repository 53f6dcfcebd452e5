/* Fuses softmax(2 * x) through the C API, and runs it. */
#include <stdio.h>
#include <stdlib.h>

#include "gkfuse.h"

enum { kRows = 2, kColumns = 3 };

static const int64_t kShape[] = {kRows, kColumns};
static const gkfuse_type kMatrix = {"float32", kShape, 2};

static gkfuse_value add(gkfuse_graph* graph, gkfuse_node_description node) {
  gkfuse_value result = -1;
  node.results = &kMatrix;
  node.result_count = 1;
  gkfuse_add_node(graph, &node, &result);
  return result;
}

static int fail(void) {
  fprintf(stderr, "%s\n", gkfuse_last_error());
  return EXIT_FAILURE;
}

int main(void) {
  gkfuse_compiler* compiler = gkfuse_compiler_create(NULL, NULL);
  gkfuse_graph* graph = gkfuse_graph_create(compiler, "example");
  const gkfuse_value factors[] = {gkfuse_add_input(graph, "x", kMatrix), gkfuse_add_number(graph, "float32", 2)};
  const gkfuse_value doubled =
      add(graph, (gkfuse_node_description){.op = "Mul", .operands = factors, .operand_count = 2});
  const int64_t last = -1;
  const gkfuse_attribute axis = {.name = "axis", .integers = &last, .integer_count = 1};
  const gkfuse_node_description softmax = {
      .op = "Softmax", .operands = &doubled, .operand_count = 1, .attributes = &axis, .attribute_count = 1};
  gkfuse_add_output(graph, add(graph, softmax));
  if (gkfuse_fuse(graph) < 0) return fail();

  gkfuse_region* region = gkfuse_region_create(graph, 0);
  if (region == NULL) return fail();
  gkfuse_graph_destroy(graph);
  gkfuse_compiler_destroy(compiler);
  const gkfuse_region_description* about = gkfuse_region_describe(region);
  printf("%s is %zu kernel\n", about->name, about->kernel_count);

  float x[kRows][kColumns] = {{1, 2, 3}, {5, 5, 5}};
  float y[kRows][kColumns];
  void* workspace = malloc(gkfuse_region_workspace(region, 1));
  const int status = gkfuse_region_run(region, (void*[]){x}, (void*[]){y}, workspace, NULL);
  free(workspace);
  gkfuse_region_destroy(region);
  if (status != GKFUSE_OK) return fail();
  for (int row = 0; row < kRows; ++row) printf("%.4f %.4f %.4f\n", y[row][0], y[row][1], y[row][2]);
  return EXIT_SUCCESS;
}
