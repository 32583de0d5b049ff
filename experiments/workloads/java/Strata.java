import java.util.concurrent.atomic.AtomicInteger;

/**
 * A live set of {@code livemb} MiB in {@code layers} equal layers, for compaction studies. An
 * explicit collection after each layer settles it in the old generation, to the right of the
 * layers before it. A layer is many short chains of cells. Each operation then copies the data at
 * the head of a random chain into a temporary array.
 *
 * <p>Dropping a slice kills each cell with a chance that rises in even steps from 0 in the first
 * layer to {@code gradient} percent in the last. It also kills one cell of the first layer, so that
 * even with gradient 0 a complete compaction moves nearly everything.
 *
 * <p>Each thread owns its share of every layer and performs its share of {@code ops}.
 */
final class Strata implements Workload {
    static final String SMALL = "ops=20000 livemb=4 layers=8 gradient=50";
    static final String DEFAULT = "ops=4000000 livemb=128 layers=16 gradient=50";

    /** A cell with its data takes 128 bytes, so a chain takes 8 KiB. */
    private static final int WORDS = 11;
    private static final int CHAIN = 64;
    private static final int CHAINS_PER_MB = 128;

    static final class Cell {
        long id;
        Cell next;
        long[] data;

        Cell(long id, Cell next, long[] data) {
            this.id = id;
            this.next = next;
            this.data = data;
        }
    }

    private final int threads, ops, layers, chains, gradient;
    private final AtomicInteger built = new AtomicInteger(), settled = new AtomicInteger();

    static Workload create(Params params) {
        return new Strata(params);
    }

    private Strata(Params params) {
        threads = params.get("threads", 1, 1024);
        ops = params.perThread("ops", 0);
        layers = params.get("layers", 2, 1024);
        gradient = params.get("gradient", 0, 100);
        chains = params.get("livemb", 1, 28672) * CHAINS_PER_MB / (layers * threads);
        Params.require(chains > 0, "livemb must give each thread 8 KiB in each layer");
    }

    @Override
    public Mutator newMutator(int index, Rng rng) {
        return new Column(rng);
    }

    /** Waits until every thread has built the layer, and the last to do so has collected. */
    private void settle(int layer) {
        if (built.incrementAndGet() == (layer + 1) * threads) {
            System.gc();
            settled.set(layer + 1);
        }
        while (settled.get() <= layer) Thread.yield();
    }

    private final class Column extends Mutator {
        private final Rng rng;

        /** The first cell of each chain, by layer. */
        private Cell[][] heads;
        private long[] temporary;

        Column(Rng rng) {
            this.rng = rng;
        }

        @Override
        long run() {
            heads = new Cell[layers][];
            for (int layer = 0; layer < layers; layer++) {
                heads[layer] = new Cell[chains];
                for (int chain = 0; chain < chains; chain++) {
                    for (int i = 0; i < CHAIN; i++) prepend(heads[layer], chain);
                }
                settle(layer);
            }
            long hash = Hash.INIT;
            for (int i = 0; i < ops; i++) {
                temporary = heads[rng.below(layers)][rng.below(chains)].data.clone();
                hash = Hash.mix(hash, temporary[WORDS - 1]);
                temporary = null;
            }
            return hash;
        }

        private void prepend(Cell[] layer, int chain) {
            long id = rng.next();
            long[] data = new long[WORDS];
            for (int i = 0; i < WORDS; i++) data[i] = id + i;
            layer[chain] = new Cell(id, layer[chain], data);
        }

        @Override
        long walk() {
            long h = Hash.INIT;
            for (Cell[] layer : heads) {
                for (Cell head : layer) {
                    for (Cell cell = head; cell != null; cell = cell.next) {
                        h = Hash.mixAll(Hash.mix(h, cell.id), cell.data);
                    }
                }
            }
            return h;
        }

        @Override
        void dropSlice(int slice) {
            heads[0][0] = heads[0][0].next;
            for (int layer = 0; layer < layers; layer++) {
                for (int chain = 0; chain < chains; chain++) {
                    Cell kept = null;
                    for (Cell cell = heads[layer][chain]; cell != null; cell = cell.next) {
                        if (!dies(cell, layer, slice)) kept = cell;
                        else if (kept == null) heads[layer][chain] = cell.next;
                        else kept.next = cell.next;
                    }
                }
            }
        }

        private boolean dies(Cell cell, int layer, int slice) {
            return new Rng(cell.id + slice).below(100 * (layers - 1)) < gradient * layer;
        }
    }
}
