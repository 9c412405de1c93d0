import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryUntilElapsed;

/** What the Java programs here share. */
final class Clients {
    static final int PATIENCE_MILLIS = 60_000;

    private Clients() {}

    /** A connected client that rides out an election. */
    static CuratorFramework connect(String servers, int sessionMillis) throws InterruptedException {
        CuratorFramework client = CuratorFrameworkFactory.newClient(
                servers, sessionMillis, sessionMillis, new RetryUntilElapsed(PATIENCE_MILLIS, 50));
        client.start();
        require(client.blockUntilConnected(PATIENCE_MILLIS, TimeUnit.MILLISECONDS), "a connection");
        return client;
    }

    /** A failure on any thread ends the program. */
    static void failLoudly() {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
    }

    static void require(boolean holds, String what) {
        if (!holds) {
            throw new AssertionError("expected " + what);
        }
    }

    interface Condition {
        boolean holds() throws Exception;
    }

    static void await(String what, Condition condition) throws Exception {
        long start = System.nanoTime();
        while (!condition.holds()) {
            require(System.nanoTime() - start < TimeUnit.MILLISECONDS.toNanos(PATIENCE_MILLIS), what);
            Thread.sleep(10);
        }
    }

    interface Work {
        void run() throws Exception;
    }

    static Runnable unchecked(Work work) {
        return () -> {
            try {
                work.run();
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        };
    }

    static Thread inBackground(Work work) {
        Thread thread = new Thread(unchecked(work));
        thread.start();
        return thread;
    }
}
