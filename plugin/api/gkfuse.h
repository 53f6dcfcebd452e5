/* gkfuse's C API: describe a graph, and get back regions that run in place of some of its nodes.
 *
 *     compiler = gkfuse_compiler_create(NULL, NULL);
 *     graph = gkfuse_graph_create(compiler, "name");
 *     gkfuse_add_input, gkfuse_add_node, gkfuse_add_order, gkfuse_add_output
 *     count = gkfuse_fuse(graph);
 *     region = gkfuse_region_create(graph, i);      for each i below count
 *     gkfuse_region_run(region, ...);               as often as you like
 *
 * examples/softmax.c is a whole program. A program that is no host can instead let gkfuse_apply infer the types, and
 * get its whole graph as one region from gkfuse_compile.
 *
 * Errors: a function that fails returns NULL or a negative number, and gkfuse_last_error says why. A graph remembers
 * its first error, and gkfuse_fuse then fails with it, so the calls that build a graph need no checks of their own.
 * Threads: a graph belongs to one thread at a time. Compilers and regions may be shared.
 * Lifetimes: arguments are copied. Objects may be destroyed in any order, and destroying NULL does nothing.
 * Releases: a later one only adds functions and options. The structures that a caller fills keep their fields. */
#ifndef GKFUSE_H
#define GKFUSE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct gkfuse_compiler gkfuse_compiler;
typedef struct gkfuse_graph gkfuse_graph;
typedef struct gkfuse_region gkfuse_region;

/* Ids within one graph. */
typedef int32_t gkfuse_value;
typedef int32_t gkfuse_node;

/* The first four are the gkfuse command's exit statuses, negated. The last is an index that is out of range. */
enum { GKFUSE_OK = 0, GKFUSE_BAD_INPUT = -2, GKFUSE_UNSUPPORTED = -3, GKFUSE_FAULT = -4, GKFUSE_BAD_INDEX = -5 };

const char* gkfuse_version(void);
/* The message and the status of this thread's latest failure. */
const char* gkfuse_last_error(void);
int gkfuse_last_status(void);

/* ---- Compilers: options, compiled kernels and statistics ---- */

/* `warn` gets each warning once, on any thread. With NULL they go to standard error. Kernels are made for the best
 * instruction set of this processor, or for the one that the variable GKFUSE_CPU names: avx2 or avx512. */
gkfuse_compiler* gkfuse_compiler_create(void (*warn)(void* context, const char* message), void* context);
void gkfuse_compiler_destroy(gkfuse_compiler* compiler);

/* Sets an option for the graphs that are created from now on. Lists are separated by commas.
 *
 *   dump_dir            a folder for each graph before and after fusion, as dot and as a saved graph
 *   capture_dir         a folder for each distinct kernel with the data of its first run, for `gkfuse replay`
 *   check               N: compare a region and its kernels with the interpreter on its first run and every Nth after
 *   disabled_operators  a list of source operators that stay with the host
 *   disabled_passes     a list of some of expand, duplicate, simplify, cluster, stages, recompute and launches
 *   threads             at most this many threads compile or run a kernel; 0: as many as there are
 *   max_kernels         N: fuse regions until they would have over N kernels in all, to bisect a bad run; empty: all
 *   fast_math           1: skip roundings between operators, and divide by multiplying
 *   profile             1: time each run of each kernel, for gkfuse_compiler_profile
 *   target              cpu, or ascend: also write each graph's Ascend source to dump_dir. Regions run on the CPU. */
int gkfuse_compiler_set(gkfuse_compiler* compiler, const char* option, const char* value);

/* Adds operators of your own, all or none, in the language of docs/custom-operators.md. Nodes that are added from now
 * on can name them. One that takes a name in use replaces the earlier operator. */
int gkfuse_compiler_define(gkfuse_compiler* compiler, const char* definitions);

/* Passes on a warning of the host's own, unless the same has been given before. */
int gkfuse_compiler_warn(gkfuse_compiler* compiler, const char* message);

/* One of graphs, operators, fused_operators, regions, failed_regions, kernels, launches, checks, mismatches and
 * compile_seconds. */
double gkfuse_compiler_statistic(const gkfuse_compiler* compiler, const char* name);

/* Calls `visit` for each source operator and each fate that it met, the most bytes first. `reason` says why `count` of
 * them stay with the host, and is NULL for those that were fused. `bytes` is what they read and write in one run. */
int gkfuse_compiler_report(const gkfuse_compiler* compiler,
                           void (*visit)(void* context, const char* op, const char* reason, int64_t count,
                                         int64_t bytes),
                           void* context);

/* Where the user's program calls the first of the operators that met this fate, or "". Valid until this thread asks for
 * the next text. */
const char* gkfuse_compiler_call_site(const gkfuse_compiler* compiler, const char* op, const char* reason);

/* What the option `profile` has measured so far. `form` is "table" for people, "json", or "trace" for Perfetto. Valid
 * until this thread asks for the next text. */
const char* gkfuse_compiler_profile(const gkfuse_compiler* compiler, const char* form);

/* ---- Graphs ---- */

/* A dense row-major tensor. `dtype` is bool, int8 to int64, uint8 to uint64, float16, bfloat16, float32, float64 or
 * complex64; NULL stands for any other value. An extent of -1 is unknown. */
typedef struct gkfuse_type {
  const char* dtype;
  const int64_t* shape;
  size_t rank;
} gkfuse_type;

/* Set one of `text`, `real` and `integers`. A boolean or an integer is a list of one, and a type is its name. A shape,
 * or the bounds of a slice, may be text as in gkfuse_declare_shape, in which `%7.0` is the extent of value 7 along axis
 * 0. Any node also takes the marks primitive_target, stage, ms_role, rank_id, in_strategy, out_strategy, recompute and
 * duplicated, which say where and when it runs. No region or kernel spans two places. */
typedef struct gkfuse_attribute {
  const char* name;
  const char* text;
  const double* real;
  const int64_t* integers;
  size_t integer_count;
} gkfuse_attribute;

typedef struct gkfuse_node_description {
  /* A name from `gkfuse ops`, or NULL for a node that only the host can run. A node that gkfuse cannot take with these
   * operands, attributes and results stays with the host too, and the report says why. */
  const char* op;
  const gkfuse_value* operands;
  size_t operand_count;
  const gkfuse_attribute* attributes;
  size_t attribute_count;
  /* The last of the operator's results may be left out. */
  const gkfuse_type* results;
  size_t result_count;
  /* For names, pictures and the report; each may be NULL. What the host calls the operator and this node, and why it
   * keeps the node. A node with both `op` and a reason is in no region, but in the source for the target ascend. */
  const char* source_op;
  const char* source_name;
  const char* reason;
} gkfuse_node_description;

gkfuse_graph* gkfuse_graph_create(gkfuse_compiler* compiler, const char* name);
void gkfuse_graph_destroy(gkfuse_graph* graph);

/* Reads a saved graph, kernel JSON or MindIR. More may be added to the graph. */
gkfuse_graph* gkfuse_graph_load(gkfuse_compiler* compiler, const char* path);

typedef struct gkfuse_port {
  const char* name;
  gkfuse_value value;
  int is_output;
  /* What an input is expected to hold, or NULL. A file gives it for the weights that its graph updates. */
  const void* content;
} gkfuse_port;

/* Calls `visit` for each input, and then for each output. */
int gkfuse_graph_ports(const gkfuse_graph* graph, void (*visit)(void* context, const gkfuse_port* port), void* context);

/* Says where the user's program calls the nodes that are added from now on, as in "encoder.3.query" and "model.py:42".
 * Either may be NULL. They appear in names, errors, pictures and reports. */
int gkfuse_set_call_site(gkfuse_graph* graph, const char* scope, const char* line);

gkfuse_value gkfuse_add_input(gkfuse_graph* graph, const char* name, gkfuse_type type);
/* The same, with a shape as in gkfuse_declare_shape. A failure leaves the graph usable. */
gkfuse_value gkfuse_add_symbolic_input(gkfuse_graph* graph, const char* name, const char* dtype, const char* shape);
/* Only what nobody can write to later is a constant. See gkfuse_declare_expected. */
gkfuse_value gkfuse_add_constant(gkfuse_graph* graph, gkfuse_type type, const void* data);
/* A constant of rank 0, converted as Cast does. */
gkfuse_value gkfuse_add_number(gkfuse_graph* graph, const char* dtype, double number);

/* Add nodes in an order in which they can run. `results` gets `result_count` values. A value names memory: an
 * operator such as Assign updates its operand in place, and later nodes that name it, or a view of it, read the new
 * content. */
gkfuse_node gkfuse_add_node(gkfuse_graph* graph, const gkfuse_node_description* description, gkfuse_value* results);
/* Adds a node whose results gkfuse infers, and returns how many there are. They have the ids from `first_result` on. A
 * -1 in the shape of a Reshape or a BroadcastTo is as in MindSpore. A failure leaves the graph as it was, and usable.
 */
int gkfuse_apply(gkfuse_graph* graph, const gkfuse_node_description* description, gkfuse_value* first_result);

/* An argument or an attribute of a host's own operator. */
typedef enum gkfuse_item_kind {
  GKFUSE_ITEM_UNKNOWN,
  GKFUSE_ITEM_NONE,
  GKFUSE_ITEM_BOOLEAN,
  GKFUSE_ITEM_INTEGER,
  GKFUSE_ITEM_REAL,
  GKFUSE_ITEM_TEXT,
  GKFUSE_ITEM_VALUE,
  GKFUSE_ITEM_LIST
} gkfuse_item_kind;

typedef struct gkfuse_item {
  /* An attribute's. NULL for an argument, and within a list. */
  const char* name;
  gkfuse_item_kind kind;
  /* Also a boolean, or the id of a value. */
  int64_t integer;
  double real;
  const char* text;
  const struct gkfuse_item* items;
  size_t count;
} gkfuse_item;

typedef struct gkfuse_call {
  const char* op;
  const gkfuse_item* items;
  size_t item_count;
  const gkfuse_type* results;
  size_t result_count;
} gkfuse_call;

enum { GKFUSE_UNKNOWN_RANK = -2, GKFUSE_PLAIN_NUMBER = -3 };

/* As gkfuse_add_node, for a node in its host's own terms, with all the attributes that it has. The one dialect is
 * "mindspore". A node that gkfuse does not understand in full stays with the host. A result whose rank the host does
 * not know has the shape [GKFUSE_UNKNOWN_RANK]. A plain number has the shape [GKFUSE_PLAIN_NUMBER], if a region may
 * give it as a scalar. */
gkfuse_node gkfuse_add_call(gkfuse_graph* graph, const char* dialect, const gkfuse_call* call, gkfuse_value* results);
/* 1 if gkfuse knows what the node does, and so what it writes to, and 0 if it must be told. */
int gkfuse_node_is_understood(const gkfuse_graph* graph, gkfuse_node node);

/* Names the unknown extents of an input, or of a result of a node without `op`, before another node uses it. An example
 * is "b*s, 768". Extents are made of integers, names, +, - and *, and -1 leaves one without a name. */
int gkfuse_declare_shape(gkfuse_graph* graph, gkfuse_value value, const char* shape);
/* Says that a node's result lies in the memory of its operand `base`, so that a write to either changes both. */
int gkfuse_declare_view(gkfuse_graph* graph, gkfuse_value result, gkfuse_value base);
/* Says that a node which gkfuse does not understand writes to `target`. `result` is that very tensor again, or -1. */
int gkfuse_declare_write(gkfuse_graph* graph, gkfuse_node node, gkfuse_value target, gkfuse_value result);
/* Says what an input will most likely hold. If that is one number or up to 16 integers, kernels take it for a constant,
 * and each run looks whether it still is one. If not, others are compiled. The source for Ascend gets a copy of any.
 * For a weight of a loaded graph, it also replaces the content that gkfuse_graph_save writes. */
int gkfuse_declare_expected(gkfuse_graph* graph, gkfuse_value input, const void* data);

/* Keeps one node before a later one, for an effect that their operands do not show. */
int gkfuse_add_order(gkfuse_graph* graph, gkfuse_node before, gkfuse_node after);
int gkfuse_add_output(gkfuse_graph* graph, gkfuse_value value);
int gkfuse_add_named_output(gkfuse_graph* graph, const char* name, gkfuse_value value);

/* Its shape is valid until the next call on the graph. */
int gkfuse_value_type(gkfuse_graph* graph, gkfuse_value value, gkfuse_type* type);
/* Its extents as text, such as "[b*s,-1,768]", with -1 for one that has no name. Valid until this thread asks for the
 * next text. */
const char* gkfuse_value_shape(const gkfuse_graph* graph, gkfuse_value value);
/* The tensor of which a value is the new content after updates in place, or else the value itself. */
gkfuse_value gkfuse_value_storage(const gkfuse_graph* graph, gkfuse_value value);

/* A picture in Graphviz's language, valid until this thread asks for the next. */
const char* gkfuse_graph_dot(const gkfuse_graph* graph);
/* As a saved graph, with the operators of your own that it needs. Orders become operands of the host's nodes. */
int gkfuse_graph_save(const gkfuse_graph* graph, const char* path);

/* Finds and compiles the regions, and returns how many there are. They are numbered in an order in which they can run.
 * A region that fails to compile is left out, with a warning and a saved reproducer. */
int gkfuse_fuse(gkfuse_graph* graph);
/* Calls `visit` for each pair of nodes that touch the same memory, one of them by writing, and whose order follows from
 * neither operands nor orders. A host that may reorder its nodes must keep these. */
int gkfuse_unstated_orders(const gkfuse_graph* graph,
                           void (*visit)(void* context, gkfuse_node before, gkfuse_node after), void* context);

/* ---- Regions: whole nodes of a graph, with the kernels that replace them ---- */

typedef struct gkfuse_ids {
  const int32_t* ids;
  size_t count;
} gkfuse_ids;

typedef struct gkfuse_region_description {
  /* Made of its source operators, and unique within its compiler. */
  const char* name;
  /* The nodes that it replaces: all of them, or none. What had to follow one of them must follow the region. */
  gkfuse_ids nodes;
  /* Nodes that must run before it, besides those that make its inputs. */
  gkfuse_ids predecessors;
  /* The values that it reads, and those of them that it updates in place. */
  gkfuse_ids inputs;
  gkfuse_ids updated;
  /* The values that it makes for the rest of the graph. */
  gkfuse_ids outputs;
  size_t kernel_count;
  /* One for each output. NULL if an input has an unknown extent: the region must then be bound before it can run. */
  const gkfuse_type* output_types;
} gkfuse_region_description;

/* The host's threads. `run` calls `work(job, i)` for each i below `count`, side by side if it can, and returns when all
 * those calls have. If `run` is NULL, gkfuse keeps `count` - 1 threads of its own to help the caller. */
typedef struct gkfuse_threads {
  int count;
  void (*run)(void* context, int count, void (*work)(void* job, int index), void* job);
  void* context;
} gkfuse_threads;

gkfuse_region* gkfuse_region_create(const gkfuse_graph* graph, int index);
/* The whole graph, if no node stays with the host. It has all the inputs in their order, and all the outputs but those
 * that are the new content of an input. */
gkfuse_region* gkfuse_compile(const gkfuse_graph* graph);
/* The same, for a host that has chosen the region itself. As with gkfuse_fuse, it is dumped and counts towards
 * max_kernels, and if it fails to compile there is a warning and a saved reproducer. */
gkfuse_region* gkfuse_fuse_whole(const gkfuse_graph* graph);
/* Adds one operator to the report and the statistics, for a host that uses gkfuse_fuse_whole. Its call site is the one
 * that the graph has now. */
int gkfuse_count_operator(gkfuse_graph* graph, const char* op, const char* reason, int64_t bytes);
/* The region for inputs of these shapes, one for each. It shares the kernels, and so is cheap, unless an extent turns
 * out to be 0, or a 1 that broadcasts: the first such call compiles a variant. */
gkfuse_region* gkfuse_region_bind(const gkfuse_region* region, const gkfuse_type* inputs);
void gkfuse_region_destroy(gkfuse_region* region);

/* Valid for as long as the region lives. */
const gkfuse_region_description* gkfuse_region_describe(const gkfuse_region* region);
/* Its kernels, as gkfuse_graph_dot draws a graph. */
const char* gkfuse_region_dot(const gkfuse_region* region);
/* The bytes of temporary memory that a run on up to this many threads needs. */
int64_t gkfuse_region_workspace(const gkfuse_region* region, int thread_count);

/* Runs the kernels, on the calling thread alone if `threads` is NULL. Results do not depend on the number of threads.
 * Subnormals are kept unless the calling thread flushes them. Outputs and the workspace overlap nothing. If an updated
 * input is also given as one that is only read, kernels are compiled for that. If it overlaps another in any other way,
 * the nodes run one by one, slowly, with a warning. An empty tensor may be NULL. After GKFUSE_BAD_INDEX the outputs
 * hold nothing of use, and no update that depends on the index has been made. */
int gkfuse_region_run(const gkfuse_region* region, void* const* inputs, void* const* outputs, void* workspace,
                      const gkfuse_threads* threads);
/* The same for inputs that need not be dense. Each has its strides in bytes, or NULL if it is dense. */
int gkfuse_region_run_strided(const gkfuse_region* region, void* const* inputs, const int64_t* const* strides,
                              void* const* outputs, void* workspace, const gkfuse_threads* threads);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif /* GKFUSE_H */
