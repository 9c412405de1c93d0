import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.x.discovery.ServiceCache;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;

/**
 * Runs Curator's recipes from three sessions at once, and fails if one breaks its promise.
 *
 * <p>Usage: CuratorRecipes SERVERS. For each line of input it waits until every recipe has had some
 * more turns. At the end of input it checks that no queue node is left, and prints the totals.
 */
final class CuratorRecipes {
    private static final int SESSIONS = 3;
    private static final int TURNS_PER_ROUND = 10;
    private static final int PERMITS = 2;
    private static final long RECONNECTION_NANOS = TimeUnit.SECONDS.toNanos(3);

    private final Map<String, AtomicInteger> turns = new TreeMap<>();
    private final List<Thread> workers = new ArrayList<>();
    private volatile boolean stopping;
    private volatile long lastStateChange = System.nanoTime() - RECONNECTION_NANOS;

    private final Room mutexRoom = new Room(1);
    private final Room readWriteRoom = new Room(SESSIONS);
    private final Room semaphoreRoom = new Room(PERMITS);
    private final Set<LeaderLatch> latches = ConcurrentHashMap.newKeySet();

    /** A critical section that notices when it is overfull. */
    private record Room(int seats, AtomicInteger taken) {
        Room(int seats) {
            this(seats, new AtomicInteger());
        }

        void occupy(int wanted) throws InterruptedException {
            Clients.require(taken.addAndGet(wanted) <= seats, "no conflicting holders");
            Thread.sleep(10);
            taken.addAndGet(-wanted);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Clients.failLoudly();
        new CuratorRecipes().run(arguments[0]);
        System.exit(0);
    }

    private void run(String servers) throws Exception {
        List<CuratorFramework> clients = new ArrayList<>();
        for (int session = 0; session < SESSIONS; session++) {
            clients.add(Clients.connect(servers, 100_000));
        }
        for (CuratorFramework client : clients) {
            client.getConnectionStateListenable().addListener((source, state) -> lastStateChange = System.nanoTime());
            contend(client);
        }
        followTree(clients.get(0), clients.get(1));
        followService(clients.get(1), clients.get(2));

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            for (Map.Entry<String, AtomicInteger> recipe : turns.entrySet()) {
                int goal = recipe.getValue().get() + TURNS_PER_ROUND;
                Clients.await("progress of " + recipe.getKey(), () -> recipe.getValue().get() >= goal);
            }
            System.out.println("every recipe has worked");
        }
        stopping = true;
        for (Thread worker : workers) {
            worker.join();
        }
        Clients.await("the locks' containers to be emptied and reaped",
                () -> clients.get(0).checkExists().forPath("/locks") == null);
        System.out.println("turns: " + turns);
    }

    private void repeat(String recipe, Clients.Work turn) {
        AtomicInteger count = turns.computeIfAbsent(recipe, name -> new AtomicInteger());
        workers.add(Clients.inBackground(() -> {
            while (!stopping) {
                turn.run();
                count.incrementAndGet();
                Thread.sleep(10);
            }
        }));
    }

    private void contend(CuratorFramework client) {
        InterProcessMutex mutex = new InterProcessMutex(client, "/locks/mutex");
        repeat("mutex", () -> hold(mutex, () -> hold(mutex, () -> mutexRoom.occupy(1))));

        InterProcessReadWriteLock shared = new InterProcessReadWriteLock(client, "/locks/read-write");
        repeat("read-write", () -> {
            hold(shared.readLock(), () -> readWriteRoom.occupy(1));
            hold(shared.writeLock(), () -> readWriteRoom.occupy(SESSIONS));
        });

        InterProcessSemaphoreV2 semaphore = new InterProcessSemaphoreV2(client, "/locks/semaphore", PERMITS);
        repeat("semaphore", () -> {
            try (Lease lease = semaphore.acquire()) {
                semaphoreRoom.occupy(1);
            }
        });

        repeat("latch", () -> {
            try (LeaderLatch latch = new LeaderLatch(client, "/latch")) {
                latches.add(latch);
                latch.start();
                Clients.require(latch.await(Clients.PATIENCE_MILLIS, TimeUnit.MILLISECONDS), "leadership");
                Thread.sleep(10);
                Clients.require(latches.stream().filter(LeaderLatch::hasLeadership).count() <= 1, "one leader");
                latches.remove(latch);
            }
        });
    }

    private static void hold(InterProcessLock lock, Clients.Work work) throws Exception {
        Clients.require(lock.acquire(Clients.PATIENCE_MILLIS, TimeUnit.MILLISECONDS), "a grant");
        work.run();
        lock.release();
    }

    /**
     * Curator's caches and discovery can miss a change that races with a reconnection, on Apache
     * ZooKeeper too. Only such a change is excused, so the turns that follow must all be seen.
     */
    private void awaitSight(String what, Clients.Condition isSeen) throws Exception {
        long start = System.nanoTime();
        Clients.await(what, () -> isSeen.holds()
                || (start - lastStateChange < RECONNECTION_NANOS && System.nanoTime() - start > RECONNECTION_NANOS));
    }

    private void followTree(CuratorFramework writer, CuratorFramework reader) throws Exception {
        writer.create().creatingParentsIfNeeded().forPath("/cache/deep");
        CuratorCache cache = CuratorCache.build(reader, "/cache");
        cache.start();
        String path = "/cache/deep/key";
        repeat("cache", () -> {
            for (byte value = 0; value < 2; value++) {
                byte[] data = {value};
                writer.create().orSetData().forPath(path, data);
                awaitSight("the cache to see a write",
                        () -> cache.get(path).filter(node -> Arrays.equals(node.getData(), data)).isPresent());
            }
            writer.delete().quietly().forPath(path);
            awaitSight("the cache to see a delete", () -> cache.get(path).isEmpty());
        });
    }

    private void followService(CuratorFramework providerClient, CuratorFramework consumerClient)
            throws Exception {
        providerClient.create().creatingParentsIfNeeded().forPath("/services/orders");
        ServiceDiscovery<Void> provider = discovery(providerClient);
        ServiceCache<Void> seen = discovery(consumerClient).serviceCacheBuilder().name("orders").build();
        seen.start();
        repeat("discovery", () -> {
            ServiceInstance<Void> instance =
                    ServiceInstance.<Void>builder().name("orders").id("only").address("orders.test").port(80).build();
            provider.registerService(instance);
            awaitSight("a provider to be listed", () -> seen.getInstances().equals(List.of(instance)));
            provider.unregisterService(instance);
            awaitSight("a provider to be struck off", () -> seen.getInstances().isEmpty());
        });
    }

    static ServiceDiscovery<Void> discovery(CuratorFramework client) throws Exception {
        ServiceDiscovery<Void> discovery =
                ServiceDiscoveryBuilder.builder(Void.class).client(client).basePath("/services").build();
        discovery.start();
        return discovery;
    }
}
