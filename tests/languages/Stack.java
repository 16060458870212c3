/** Spins in leaf, under middle and outer. */
public class Stack {
    static long leaf(long state) {
        for (int round = 0; round < 1000000; round++) state = state * 31 + (state >> 7);
        return state;
    }

    static long middle(long state) {
        return leaf(state) + 1;
    }

    static long outer() {
        long state = 1;
        for (int round = 0; round < 1000; round++) state = middle(state);
        return state;
    }

    public static void main(String[] arguments) {
        System.out.println(outer());
    }
}
