import java.io.BufferedReader;
import java.io.Closeable;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;

/**
 * One Curator session that does as its input says, so that a test can interleave it with our client.
 *
 * <p>Usage: CuratorPuppet SERVERS SESSION_MILLIS. It prints "ready", and "state STATE" at each change.
 *
 * <pre>
 * acquire NAME mutex|read|write|latch PATH    prints "granted NAME" when it is
 * acquire NAME semaphore PATH PERMITS
 * release NAME                                prints "released NAME"
 * read PATH                                   prints "answered" once its server has
 * </pre>
 */
final class CuratorPuppet {
    private final CuratorFramework client;
    private final Map<String, CountDownLatch> releases = new HashMap<>();

    private CuratorPuppet(CuratorFramework client) {
        this.client = client;
    }

    public static void main(String[] arguments) throws Exception {
        Clients.failLoudly();
        CuratorFramework client = Clients.connect(arguments[0], Integer.parseInt(arguments[1]));
        client.getConnectionStateListenable().addListener((source, state) -> System.out.println("state " + state));
        System.out.println("ready");
        CuratorPuppet puppet = new CuratorPuppet(client);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            puppet.obey(line.split(" "));
        }
        client.close();
        System.exit(0);
    }

    private void obey(String[] words) throws Exception {
        switch (words[0]) {
            case "acquire" -> {
                CountDownLatch release = new CountDownLatch(1);
                releases.put(words[1], release);
                // Curator's locks belong to the thread that took them.
                Clients.inBackground(() -> {
                    try (AutoCloseable held = acquire(words)) {
                        System.out.println("granted " + words[1]);
                        release.await();
                    }
                    System.out.println("released " + words[1]);
                });
            }
            case "release" -> releases.remove(words[1]).countDown();
            case "read" -> {
                client.checkExists().forPath(words[1]);
                System.out.println("answered");
            }
            default -> throw new IllegalArgumentException("no such command: " + words[0]);
        }
    }

    private AutoCloseable acquire(String[] words) throws Exception {
        String path = words[3];
        return switch (words[2]) {
            case "mutex" -> acquire(new InterProcessMutex(client, path));
            case "read" -> acquire(new InterProcessReadWriteLock(client, path).readLock());
            case "write" -> acquire(new InterProcessReadWriteLock(client, path).writeLock());
            case "semaphore" -> new InterProcessSemaphoreV2(client, path, Integer.parseInt(words[4])).acquire();
            case "latch" -> lead(new LeaderLatch(client, path));
            default -> throw new IllegalArgumentException("no such recipe: " + words[2]);
        };
    }

    private static AutoCloseable acquire(InterProcessLock lock) throws Exception {
        lock.acquire();
        return lock::release;
    }

    private static Closeable lead(LeaderLatch latch) throws Exception {
        latch.start();
        latch.await();
        return latch;
    }
}
