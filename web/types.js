// The shapes of the answers from report/web/ and of the page's own parts. Only tsc reads this file.

/** @typedef {{min: number, max: number, min_rank: number, max_rank: number, ranks: string}} Spread */

/**
 * @typedef {object} Frame
 * @property {string} id
 * @property {string} name
 * @property {string} place  a short file name and the line
 * @property {string} file
 * @property {string} module
 * @property {boolean} [waits]
 * @property {Spread} [spread]  of its self value
 */

/** @typedef {Frame & {self: number, cumulative: number, calls?: number | null}} Func */
/** @typedef {Frame & {self: number, shade: number}} TreeFrame  the shade sets it apart in its module */

/**
 * What every answer in one metric opens with.
 * @typedef {object} Head
 * @property {string} metric
 * @property {string} unit
 * @property {number} total
 * @property {number} [absolute_total]  without its signs, if some values are negative
 * @property {number} ranks
 * @property {number} population  the ranks that can be told apart
 * @property {boolean} [upper_bound]
 */

/** @typedef {{name: string, unit: string, total: number, default: boolean, upper_bound: boolean}} Metric */

/**
 * @typedef {object} Summary
 * @property {{ranks: number, cut: string, empty: string, unreadable: string, not_final: string,
 *   hosts: string[],
 *   programs: string[], start: number | null, duration: number | null, functions: number,
 *   formats: {name: string}[], metrics: Metric[]}} info
 * @property {string} formats
 * @property {string} missing
 * @property {boolean} [session]
 * @property {boolean} [threads]
 * @property {boolean} [lines]  each running line is a frame
 * @property {string[]} timed  the metrics that are known by interval
 * @property {string[]} memory_notes
 * @property {string[]} leak_notes
 * @property {number[]} timeline  the ranks that have this series, as for the next two
 * @property {number[]} resident
 * @property {number[]} heap
 */

/** @typedef {{rank: number, host: string | null, total: number}} RankRow */

/**
 * @typedef {{kind: string, sentence: string, id?: string, name: string | null, rank: number | null,
 *   from: number | null, to: number | null, worst_line?: string, lines?: number}} Finding
 */

/**
 * @typedef {Head & {verdict?: string, balanced?: boolean, caveats?: string[], clock?: boolean,
 *   findings: Finding[], stacks?: string,
 *   rows: (RankRow & {waiting: number | null, work: number, blocked?: number, ready?: number,
 *   finding?: number})[]}} Balance
 */

/**
 * A cell is a rank and then its parts, in thousandths of `full`. A band has `each` ranks.
 * @typedef {Head & {each: number, full: number, has: boolean[], clock: boolean, edges: number[],
 *   resident: [interval: number, mean: number, max: number][],
 *   bands: {label: string, cells: number[][]}[]}} Timeline
 */

/** @typedef {Head & {functions: Func[], rows: (RankRow & {values: (number | null)[]})[]}} Heat */
/** @typedef {{name: string, work: number, blocked: number, waiting: number, function?: number}} Thread */

/**
 * @typedef {Head & {functions: Func[],
 *   rows: {rank: number, values: [number, number][], threads?: Thread[]}[]}} RankDetails
 */

/**
 * @typedef {Head & {all_nodes: number, focus: number, skipped: number, estimated?: boolean,
 *   per_rank?: boolean, modules: string[], scale: {score: number, label: string}[], frames: TreeFrame[],
 *   nodes: {id: string, parent?: number, frame?: number, value: number, self: number,
 *   weight?: number, before?: number, score?: number, more?: number, estimated?: boolean,
 *   spread?: Spread, states?: Record<string, number>}[]}} Subtree
 */

/**
 * @typedef {Head & {estimated: boolean, nodes: {parent: number | null, file: string, line: number,
 *   id?: string, name: string, class: string | null, inclusive: number, self: number, other_children: number,
 *   ranks: string | null, min: number | null, max: number, min_rank: number, max_rank: number,
 *   estimated: boolean, folded: boolean, start?: number}[]}} TreeReport
 */

/** @typedef {Head & {functions: Func[], found: number}} Functions */
/** @typedef {[frame: number, calls: number | null, cumulative?: number]} Relative */

/**
 * @typedef {{line?: number, cumulative?: number, address?: string, samples?: number,
 *   min?: number, max?: number, max_rank?: number}} Line
 */

/**
 * @typedef {Functions & {rank_numbers: number[], complete?: boolean, line_unit?: string,
 *   details: {by_rank: [number, number][], callers: Relative[], callees: Relative[],
 *   all_callers: number, all_callees: number, line_total?: number,
 *   source?: string | null, newer?: boolean, first?: number, text?: string[],
 *   lines: Line[]}[]}} Details
 */

/** @typedef {Frame & {before: number, after: number, change: number}} Change */
/** @typedef {Head & {per_rank?: boolean, before: number, after: number, functions: Change[], found: number}} Diff */

/**
 * @typedef {{ranks: number, exact: boolean, ntotal: number, x_rank: number, x: number[],
 *   seconds: number[], mean: number[], max: number[], min?: number[], max_rank?: number[],
 *   trace?: [number, string[], number, string[]][],
 *   holders?: {held: number, stack: string[]}[]}} MemoryPlot
 */

/** @typedef {{file: string, line: number, name: string, bytes: number, allocations: number}} Holding */

/**
 * @typedef {Head & {allocations: number, lines_by_bytes: Holding[], lines_by_count: Holding[],
 *   per_rank: (Holding & {rank: number, state: string, line_bytes: number | null})[],
 *   all: null | {bytes: number, allocations: number, ranks_left_out: number, sizes_rounded: boolean,
 *   allocators: {name: string, allocations: number}[],
 *   histogram: {min_bytes: number, max_bytes: number, count: number}[]}}} MemoryStats
 */

/** @typedef {Holding & {thread: string | null, min: number | null, max: number | null,
 *   max_rank: number | null, stack: string[]}} HeldStack */

/**
 * @typedef {object} Answers
 * @property {Summary} summary
 * @property {{points: Moment[]}} history
 * @property {Balance} balance
 * @property {Heat} heat
 * @property {RankDetails} rank-details
 * @property {Subtree} tree
 * @property {{matched: number, partial?: boolean, heaviest?: string, found?: number,
 *   paths?: string[][]}} search
 * @property {Timeline} timeline
 * @property {TreeReport} outline
 * @property {Functions} functions
 * @property {Details} function
 * @property {Diff} diff
 * @property {MemoryPlot} memory-plot
 * @property {MemoryStats} memory-stats
 * @property {Head & {rows: HeldStack[]}} memory-table
 */

/** @typedef {Record<string, string | number | boolean | null | undefined>} Parameters */

/**
 * @typedef {{id: number, name: string, project: string | null, start: number | null,
 *   duration: number | null, peak_memory: number | null, top_function: string | null,
 *   watched: boolean, epoch: number, updated: number}} Run
 */

/** @typedef {{time: number, ranks: number, calls: number, seconds: number}} Moment */

/**
 * Where answers come from: the daemon, or this very file. A file gives as much of a tree or a plot
 * as it has, whatever part is asked for.
 * @typedef {object} Source
 * @property {boolean} isLive
 * @property {<T extends keyof Answers>(run: string, topic: T, parameters: Parameters) => Promise<Answers[T]>} ask
 * @property {(run: string, format: string, metric: string) => Promise<string | null>} fileUrl
 * @property {(run: string) => void} forget  drops the answers about that run which it remembers
 * @property {(topic: keyof Answers, parameters: Parameters) => boolean} holds
 * @property {string} [firstMetric]
 */

/**
 * What a view is to show.
 * @typedef {object} Scene
 * @property {Source} source
 * @property {string} run
 * @property {Run[]} runs
 * @property {URLSearchParams} query
 * @property {Summary} summary
 * @property {string} metric  as NAME:UNIT
 * @property {boolean} split  whether threads are shown apart
 * @property {boolean} isWindow  whether answers are of the selected window
 * @property {string[]} warnings  that the daemon reports
 * @property {<T extends keyof Answers>(topic: T, parameters?: Parameters) => Promise<Answers[T]>} ask
 *   in that run and metric; it rejects once a newer scene has come
 */

/**
 * A view keeps its elements, and with them scroll and focus, from one scene to the next.
 * @typedef {{element: HTMLElement, show: (scene: Scene) => Promise<void>}} View
 */

export {};
