import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryUntilElapsed;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/**
 * The Java side of `cargo xtask bench`. It stays warm between commands.
 *
 * <p>Each line of input is `VERB SESSIONS SERVERS;... [AMOUNT]`, and is answered with the seconds that it took.
 */
public final class CuratorBench {
    private static final int SESSION_MILLIS = 40_000;
    /** ZooKeeper's listen backlog is 50. */
    private static final int CONNECTING_AT_ONCE = 32;
    private static final int IN_FLIGHT = 64;
    private static final byte[] DATA = new byte[100];
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

    /** Never closed while there is more to measure: each close holds a JVM-wide lock for 100 ms. */
    private final List<CuratorFramework> clients = new ArrayList<>();
    private final String root = "/bench-" + UUID.randomUUID();
    private final Queue<String> created = new ConcurrentLinkedQueue<>();
    private final long connectNanos;

    public static void main(String[] arguments) throws Exception {
        Clients.failLoudly();
        Map<String, CuratorBench> known = new HashMap<>();
        for (String line = INPUT.readLine(); line != null; line = INPUT.readLine()) {
            String[] words = line.split(" ");
            String name = words[1] + " " + words[2];
            if (!known.containsKey(name)) {
                known.put(name, new CuratorBench(Integer.parseInt(words[1]), words[2].split(";")));
            }
            long nanos = known.get(name).obey(words[0], words.length > 3 ? Integer.parseInt(words[3]) : 0);
            System.out.println("answer: " + nanos / 1e9);
        }
        System.exit(0);
    }

    private CuratorBench(int count, String[] servers) throws Exception {
        long start = System.nanoTime();
        for (int index = 0; index < count + CONNECTING_AT_ONCE; index++) {
            if (index < count) {
                clients.add(CuratorFrameworkFactory.builder()
                        .connectString(servers[index % servers.length])
                        .ensembleTracker(false)
                        .sessionTimeoutMs(SESSION_MILLIS)
                        .retryPolicy(new RetryUntilElapsed(Clients.PATIENCE_MILLIS, 50))
                        .build());
                clients.get(index).start();
            }
            if (index >= CONNECTING_AT_ONCE) {
                clients.get(index - CONNECTING_AT_ONCE).blockUntilConnected();
            }
        }
        connectNanos = System.nanoTime() - start;
        clients.get(0).create().forPath(root, DATA);
    }

    private long obey(String verb, int amount) throws Exception {
        String path = root + "-" + UUID.randomUUID();
        return switch (verb) {
            case "connect" -> connectNanos;
            case "get", "set", "create", "delete" -> operate(verb, amount);
            case "fair" -> storm(client -> mutex(client, path), amount, CuratorBench::showProgress);
            case "naive" -> storm(client -> naive(client, path), amount, CuratorBench::showProgress);
            case "test" -> test(path, amount);
            default -> throw new IllegalArgumentException("unknown verb " + verb);
        };
    }

    /** Keeps every session's pipeline full until `total` requests have succeeded. */
    private long operate(String verb, int total) throws Exception {
        AtomicInteger unsent = new AtomicInteger(total);
        CountDownLatch unanswered = new CountDownLatch(total);
        AtomicInteger lastError = new AtomicInteger();

        // The handle under Curator is the lightest way in, so the servers get as much load as Java can give.
        class Pipeline {
            private final ZooKeeper handle;

            Pipeline(ZooKeeper handle) {
                this.handle = handle;
            }

            void send() {
                if (unsent.getAndDecrement() <= 0) {
                    return;
                }
                switch (verb) {
                    case "get" -> handle.getData(root, false, (code, path, it, data, stat) -> answered(code), null);
                    case "set" -> handle.setData(root, DATA, -1, (code, path, it, stat) -> answered(code), null);
                    case "delete" -> handle.delete(created.remove(), -1, (code, path, it) -> answered(code), null);
                    default -> handle.create(root + "/n", DATA, ZooDefs.Ids.OPEN_ACL_UNSAFE,
                            CreateMode.PERSISTENT_SEQUENTIAL, (code, path, it, name) -> {
                                created.add(String.valueOf(name));
                                answered(code);
                            }, null);
                }
            }

            // ZooKeeper swallows what a callback throws.
            void answered(int code) {
                if (code != 0) {
                    lastError.set(code);
                }
                unanswered.countDown();
                send();
            }
        }

        for (CuratorFramework client : clients) {
            // A write, so that this session's server has seen the root.
            client.setData().forPath(root, DATA);
        }
        long start = System.nanoTime();
        for (CuratorFramework client : clients) {
            Pipeline pipeline = new Pipeline(client.getZookeeperClient().getZooKeeper());
            for (int request = 0; request < IN_FLIGHT; request++) {
                pipeline.send();
            }
        }
        unanswered.await();
        Clients.require(lastError.get() == 0, "no error, not " + lastError);
        return System.nanoTime() - start;
    }

    private record Lock(Clients.Work acquire, Clients.Work release) {}

    private interface LockMaker {
        Lock make(CuratorFramework client) throws Exception;
    }

    private interface Hold {
        void during(int grant) throws Exception;
    }

    private static Lock mutex(CuratorFramework client, String path) {
        InterProcessMutex mutex = new InterProcessMutex(client, path);
        return new Lock(mutex::acquire, mutex::release);
    }

    /** Curator has no such lock, so this sends the requests that ours does. */
    private static Lock naive(CuratorFramework client, String path) throws Exception {
        ZooKeeper handle = client.getZookeeperClient().getZooKeeper();
        Semaphore deletions = new Semaphore(0);
        Watcher watcher = event -> deletions.release();
        Clients.Work acquire = () -> {
            while (!succeeds(() -> handle.create(path, null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL))) {
                if (succeeds(() -> handle.getData(path, watcher, null))) {
                    deletions.acquire();
                }
            }
        };
        return new Lock(acquire, () -> handle.delete(path, -1));
    }

    private static boolean succeeds(Clients.Work request) throws Exception {
        try {
            request.run();
            return true;
        } catch (KeeperException.NodeExistsException | KeeperException.NoNodeException raceLost) {
            return false;
        }
    }

    private static void showProgress(int grant) {
        if (grant % 100 == 0) {
            System.out.println("answer: working");
        }
    }

    /** Every client starts at once and takes the lock `rounds` times. Two holders end the program. */
    private long storm(LockMaker maker, int rounds, Hold hold) throws Exception {
        AtomicLong start = new AtomicLong();
        CyclicBarrier gate = new CyclicBarrier(clients.size(), () -> start.set(System.nanoTime()));
        AtomicBoolean isHeld = new AtomicBoolean();
        AtomicInteger grants = new AtomicInteger();
        onEveryClient(client -> {
            Lock lock = maker.make(client);
            gate.await();
            for (int round = 0; round < rounds; round++) {
                lock.acquire.run();
                Clients.require(!isHeld.getAndSet(true), "one holder at a time");
                hold.during(grants.incrementAndGet());
                isHeld.set(false);
                lock.release.run();
            }
        });
        return System.nanoTime() - start.get();
    }

    /** A whole test of the mutex. Halfway it waits for a line, which gives the caller its moment to kill a server. */
    private long test(String path, int rounds) throws Exception {
        long nanos = storm(client -> mutex(client, path), rounds, grant -> {
            Thread.sleep(1);
            if (grant == clients.size() * rounds / 2) {
                System.out.println("halfway");
                INPUT.readLine();
            }
        });
        onEveryClient(CuratorFramework::close);
        return nanos;
    }

    private interface ClientWork {
        void run(CuratorFramework client) throws Exception;
    }

    private void onEveryClient(ClientWork work) throws InterruptedException {
        for (Thread thread : clients.stream().map(client -> Clients.inBackground(() -> work.run(client))).toList()) {
            thread.join();
        }
    }
}
