import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.UriSpec;

/**
 * One Curator session that does as its input says, so that a test can interleave it with our client.
 *
 * <p>Usage: CuratorPuppet SERVERS SESSION_MILLIS. It prints "ready", and "state STATE" at each change.
 *
 * <pre>
 * acquire NAME mutex|read|write|latch PATH    prints "granted NAME" when it is
 * acquire NAME semaphore PATH PERMITS
 * acquire NAME provider SERVICE HOST PORT     registers under /services, with NAME as id and payload
 * downgrade NAME                              prints "downgraded NAME" once the writer only reads
 * release NAME                                prints "released NAME"
 * leader PATH                                 prints "leader is NAME"
 * providers SERVICE                           prints "providers are [ID HOST:PORT PAYLOAD, ...]"
 * read PATH                                   prints "answered" once its server has
 * </pre>
 */
final class CuratorPuppet {
    private final CuratorFramework client;
    private final Map<String, Contender> contenders = new HashMap<>();

    /** Curator's locks belong to the thread that took them, so each contender has its own. */
    private static final class Contender {
        final ExecutorService thread = Executors.newSingleThreadExecutor();
        AutoCloseable held;
        InterProcessLock readSide;

        void perform(String thenSay, Clients.Work work) {
            thread.execute(Clients.unchecked(() -> {
                work.run();
                System.out.println(thenSay);
            }));
        }
    }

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
        String name = words[1];
        Contender contender = contenders.computeIfAbsent(name, unused -> new Contender());
        switch (words[0]) {
            case "acquire" -> contender.perform("granted " + name, () -> contender.held = acquire(contender, words));
            case "downgrade" -> contender.perform("downgraded " + name, () -> {
                try (AutoCloseable writeSide = contender.held) {
                    contender.held = acquire(contender.readSide);
                }
            });
            case "release" -> {
                contender.perform("released " + name, () -> contender.held.close());
                contenders.remove(name).thread.shutdown();
            }
            case "leader" -> System.out.println("leader is " + new LeaderLatch(client, name).getLeader().getId());
            case "providers" -> {
                TreeSet<String> providers = new TreeSet<>();
                for (ServiceInstance<String> it : discovery().queryForInstances(name)) {
                    providers.add(it.getId() + " " + it.getAddress() + ":" + it.getPort() + " " + it.getPayload());
                }
                System.out.println("providers are " + providers);
            }
            case "read" -> {
                client.checkExists().forPath(name);
                System.out.println("answered");
            }
            default -> throw new IllegalArgumentException("no such command: " + words[0]);
        }
    }

    private AutoCloseable acquire(Contender contender, String[] words) throws Exception {
        String name = words[1];
        String path = words[3];
        return switch (words[2]) {
            case "mutex" -> acquire(new InterProcessMutex(client, path));
            case "read" -> acquire(new InterProcessReadWriteLock(client, path).readLock());
            case "write" -> {
                InterProcessReadWriteLock lock = new InterProcessReadWriteLock(client, path);
                contender.readSide = lock.readLock();
                yield acquire(lock.writeLock());
            }
            case "semaphore" -> new InterProcessSemaphoreV2(client, path, Integer.parseInt(words[4])).acquire();
            case "latch" -> lead(new LeaderLatch(client, path, name));
            case "provider" -> register(ServiceInstance.<String>builder()
                    .name(path).id(name).payload(name).address(words[4]).port(Integer.parseInt(words[5]))
                    .uriSpec(new UriSpec("{scheme}://{address}:{port}"))
                    .build());
            default -> throw new IllegalArgumentException("no such recipe: " + words[2]);
        };
    }

    private static AutoCloseable acquire(InterProcessLock lock) throws Exception {
        lock.acquire();
        return lock::release;
    }

    private static AutoCloseable lead(LeaderLatch latch) throws Exception {
        latch.start();
        latch.await();
        return latch;
    }

    private AutoCloseable register(ServiceInstance<String> instance) throws Exception {
        ServiceDiscovery<String> discovery = discovery();
        discovery.registerService(instance);
        return () -> discovery.unregisterService(instance);
    }

    private ServiceDiscovery<String> discovery() {
        return ServiceDiscoveryBuilder.builder(String.class).client(client).basePath("/services").build();
    }
}
